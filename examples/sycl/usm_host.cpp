// Host memory, which a kernel and a host task take turns on.

#include "example.hpp"

int main() {
  constexpr size_t n = 1 << 20;
  sycl::queue queue{sycl::property::queue::in_order()};
  sycl::float4 *points = sycl::malloc_host<sycl::float4>(n, queue);
  float *lengths = sycl::malloc_host<float>(n, queue);
  for (size_t i = 0; i < n; i++)
    points[i] = sycl::float4(2, 3, 6, 0) * float(sample(i));
  float seen = 0;
  measure(queue, [&] {
    queue.parallel_for(n, [=](sycl::id<1> i) { lengths[i] = sycl::length(points[i]); });
    queue.submit([&](sycl::handler &h) { h.host_task([&] { seen = lengths[1]; }); });
  });
  expect(near(seen, 7 * sample(1)), "what the host task saw");
  for (size_t i = 0; i < n; i++)
    expect(near(lengths[i], 7 * sample(i)), "a length");
  sycl::free(points, queue);
  sycl::free(lengths, queue);
}
