// Device memory: copies, fills and a kernel, ordered by events.

#include "example.hpp"

int main() {
  constexpr size_t n = (1 << 22) + 3;
  sycl::queue queue;
  std::vector<int> host(n);
  for (size_t i = 0; i < n; i++)
    host[i] = sample(i);
  int *in = sycl::malloc_device<int>(n, queue), *out = sycl::malloc_device<int>(n, queue);
  expect(sycl::get_pointer_type(in + 5, queue.get_context()) == sycl::usm::alloc::device, "the kind");
  queue.copy(host.data(), in, n).wait();
  measure(queue, [&] {
    sycl::event filled = queue.fill(out, 7, n);
    queue.parallel_for(n, filled, [=](sycl::id<1> i) { out[i] += in[i] * in[i]; });
  });
  queue.copy(out, host.data(), n).wait();
  for (size_t i = 0; i < n; i++)
    expect(host[i] == 7 + sample(i) * sample(i), "a square");
  sycl::free(in, queue);
  sycl::free(out, queue);
}
