// A triad through buffers and accessors, and a copy of part of a buffer.

#include "example.hpp"

int main() {
  constexpr size_t n = 1 << 22;
  sycl::queue queue;
  std::vector<float> x(n), y(n);
  for (size_t i = 0; i < n; i++)
    x[i] = sample(i), y[i] = sample(i + 1);
  sycl::buffer<float> xs(x), ys(y), zs{sycl::range(n)};
  measure(queue, [&] {
    queue.submit([&](sycl::handler &h) {
      sycl::accessor a(xs, h, sycl::read_only), b(ys, h, sycl::read_only);
      sycl::accessor c(zs, h, sycl::write_only, sycl::no_init);
      h.parallel_for(n, [=](sycl::id<1> i) { c[i] = a[i] + 3 * b[i]; });
    });
  });
  float part[4];
  queue.submit([&](sycl::handler &h) {
    h.copy(sycl::accessor(zs, h, sycl::range(4), sycl::id(100), sycl::read_only), part);
  }).wait();
  sycl::host_accessor z(zs, sycl::read_only);
  for (size_t i = 0; i < n; i++)
    expect(z[i] == sample(i) + 3 * sample(i + 1), "the triad");
  expect(std::equal(part, part + 4, &z[100]), "the copy");
}
