// Algorithms over work-groups: a scan, a broadcast and a vote.

#include "example.hpp"

int main() {
  constexpr size_t n = 1 << 21, size = 128;
  sycl::queue queue;
  sycl::buffer<int> results{sycl::range(n)};
  measure(queue, [&] {
    queue.submit([&](sycl::handler &h) {
      sycl::accessor out(results, h, sycl::write_only, sycl::no_init);
      h.parallel_for(sycl::nd_range<1>(n, size), [=](sycl::nd_item<1> item) {
        auto group = item.get_group();
        int own = sample(item.get_global_id(0));
        out[item.get_global_id(0)] = sycl::exclusive_scan_over_group(group, own, sycl::plus<>()) +
                                     1000 * sycl::group_broadcast(group, own, 3) +
                                     100000 * sycl::any_of_group(group, item.get_global_id(0) == 200);
      });
    });
  });
  sycl::host_accessor out(results, sycl::read_only);
  for (size_t start = 0; start < n; start += size) {
    int wanted = 1000 * sample(start + 3) + (start == size ? 100000 : 0);
    for (size_t i = start; i < start + size; i++) {
      expect(out[i] == wanted, "an item");
      wanted += sample(i);
    }
  }
}
