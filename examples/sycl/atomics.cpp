// A histogram with local and global atomics, integer and floating.

#include "example.hpp"

template <typename T, sycl::access::address_space space>
using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device, space>;

int main() {
  using sycl::access::address_space;
  constexpr size_t n = 1 << 22, bins = 16;
  sycl::queue queue{sycl::property::queue::in_order()};
  float *counts = sycl::malloc_device<float>(bins + 1, queue);
  measure(queue, [&] {
    queue.memset(counts, 0, (bins + 1) * sizeof(float));
    queue.submit([&](sycl::handler &h) {
      sycl::local_accessor<int> own(bins, h);
      h.parallel_for(sycl::nd_range<1>(n, 256), [=](sycl::nd_item<1> item) {
        size_t lane = item.get_local_id(0);
        if (lane < bins)
          own[lane] = 0;
        sycl::group_barrier(item.get_group());
        Atomic<int, address_space::local_space>(own[sample(item.get_global_id(0))])++;
        sycl::group_barrier(item.get_group());
        if (lane < bins)
          Atomic<float, address_space::global_space>(counts[lane]) += own[lane];
        if (lane == 0)
          Atomic<float, address_space::generic_space>(counts[bins]).fetch_max(item.get_group(0));
      });
    });
  });
  float got[bins + 1], wanted[bins + 1] = {};
  queue.copy(counts, got, bins + 1).wait();
  for (size_t i = 0; i < n; i++)
    wanted[sample(i)]++;
  wanted[bins] = n / 256 - 1;
  expect(std::equal(got, got + bins + 1, wanted), "the histogram");
  sycl::free(counts, queue);
}
