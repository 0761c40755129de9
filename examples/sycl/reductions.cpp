// SYCL's reductions: one over a range, and two at once over work-groups.

#include "example.hpp"

int main() {
  constexpr size_t n = 1 << 22;
  sycl::queue queue;
  std::vector<int> host(n);
  int sum = 0;
  for (size_t i = 0; i < n; i++)
    sum += host[i] = sample(i);
  int *values = sycl::malloc_device<int>(n, queue);
  queue.copy(host.data(), values, n).wait();
  sycl::buffer<int> total{1}, greatest{1};
  sycl::buffer<double> mean{1};
  sycl::property_list afresh{sycl::property::reduction::initialize_to_identity()};
  measure(queue, [&] {
    queue.submit([&](sycl::handler &h) {
      h.parallel_for(sycl::range(n), sycl::reduction(total, h, sycl::plus<>(), afresh),
                     [=](sycl::id<1> i, auto &sum) { sum += values[i]; });
    });
    queue.submit([&](sycl::handler &h) {
      h.parallel_for(sycl::nd_range<1>(n, 256), sycl::reduction(greatest, h, sycl::maximum<>(), afresh),
                     sycl::reduction(mean, h, sycl::plus<>(), afresh),
                     [=](sycl::nd_item<1> item, auto &most, auto &average) {
                       most.combine(values[item.get_global_id(0)]);
                       average += double(values[item.get_global_id(0)]) / n;
                     });
    });
  });
  expect(sycl::host_accessor(total)[0] == sum, "the sum");
  expect(sycl::host_accessor(greatest)[0] == 15, "the maximum");
  expect(near(sycl::host_accessor(mean)[0], double(sum) / n), "the mean");
  sycl::free(values, queue);
}
