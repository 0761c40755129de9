// Hierarchical parallelism, and a variable that lives on the device.

#include "example.hpp"

sycl::ext::oneapi::experimental::device_global<int> bias;

int main() {
  constexpr size_t groups = 1 << 13, size = 64;
  sycl::queue queue{sycl::property::queue::in_order()};
  sycl::buffer<int> results{sycl::range(groups * size)};
  int hundred = 100;
  queue.copy(&hundred, bias).wait();
  measure(queue, [&] {
    queue.submit([&](sycl::handler &h) {
      sycl::accessor out(results, h, sycl::write_only, sycl::no_init);
      h.parallel_for_work_group(sycl::range(groups), sycl::range(size), [=](sycl::group<1> group) {
        int tile[size];
        group.parallel_for_work_item([&](sycl::h_item<1> item) {
          tile[item.get_local_id(0)] = sample(item.get_global_id(0));
        });
        group.parallel_for_work_item([&](sycl::h_item<1> item) {
          out[item.get_global_id(0)] = tile[size - 1 - item.get_local_id(0)] + bias;
        });
      });
    });
  });
  sycl::host_accessor out(results, sycl::read_only);
  for (size_t i = 0; i < groups * size; i++)
    expect(out[i] == sample(i ^ (size - 1)) + hundred, "a reversed tile");
}
