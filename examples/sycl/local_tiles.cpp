// A matrix product in tiles of local memory.

#include "example.hpp"

int main() {
  constexpr size_t n = 512, side = 16;
  sycl::queue queue;
  std::vector<float> a(n * n), b(n * n);
  for (size_t i = 0; i < n * n; i++)
    a[i] = sample(i), b[i] = sample(3 * i);
  sycl::buffer<float> as(a.begin(), a.end()), bs(b.begin(), b.end()), cs{sycl::range(n * n)};
  measure(queue, [&] {
    queue.submit([&](sycl::handler &h) {
      sycl::accessor left(as, h, sycl::read_only), right(bs, h, sycl::read_only);
      sycl::accessor product(cs, h, sycl::write_only, sycl::no_init);
      sycl::local_accessor<float, 2> p({side, side}, h), q({side, side}, h);
      h.parallel_for(sycl::nd_range<2>({n, n}, {side, side}), [=](sycl::nd_item<2> item) {
        size_t row = item.get_global_id(0), column = item.get_global_id(1);
        size_t y = item.get_local_id(0), x = item.get_local_id(1);
        float sum = 0;
        for (size_t start = 0; start < n; start += side) {
          p[y][x] = left[row * n + start + x];
          q[y][x] = right[(start + y) * n + column];
          sycl::group_barrier(item.get_group());
          for (size_t k = 0; k < side; k++)
            sum += p[y][k] * q[k][x];
          sycl::group_barrier(item.get_group());
        }
        product[row * n + column] = sum;
      });
    });
  });
  sycl::host_accessor c(cs, sycl::read_only);
  for (size_t cell = 0; cell < n * n; cell += 37) {
    float sum = 0;
    for (size_t k = 0; k < n; k++)
      sum += a[cell / n * n + k] * b[k * n + cell % n];
    expect(c[cell] == sum, "a cell");
  }
}
