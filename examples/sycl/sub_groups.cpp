// Sub-groups of a required size: shuffles, a reduction and a scan.

#include "example.hpp"

int main() {
  constexpr size_t n = 1 << 21, width = 32;
  sycl::queue queue;
  sycl::buffer<sycl::int4> results{sycl::range(n)};
  measure(queue, [&] {
    queue.submit([&](sycl::handler &h) {
      sycl::accessor out(results, h, sycl::write_only, sycl::no_init);
      h.parallel_for(sycl::nd_range<1>(n, 128),
                     [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(width)]] {
        auto lanes = item.get_sub_group();
        int own = sample(item.get_global_id(0));
        int next = sycl::shift_group_left(lanes, own);
        out[item.get_global_id(0)] = {sycl::reduce_over_group(lanes, own, sycl::plus<>()),
                                      sycl::inclusive_scan_over_group(lanes, own, sycl::maximum<>()),
                                      sycl::permute_group_by_xor(lanes, own, 5),
                                      lanes.get_local_linear_id() + 1 < width ? next : -1};
      });
    });
  });
  sycl::host_accessor out(results, sycl::read_only);
  for (size_t start = 0; start < n; start += width) {
    int sum = 0, most = 0;
    for (size_t i = start; i < start + width; i++)
      sum += sample(i);
    for (size_t i = start; i < start + width; i++) {
      most = std::max(most, sample(i));
      expect(out[i].x() == sum && out[i].y() == most, "the reduction and the scan");
      expect(out[i].z() == sample(i ^ 5), "the permutation");
      expect(out[i].w() == (i + 1 < start + width ? sample(i + 1) : -1), "the shift");
    }
  }
}
