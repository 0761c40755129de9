// Specialisation constants, a scalar and a structure, with two sets of values.

#include "example.hpp"

struct Filter {
  float weights[3];
  bool negate;
};

constexpr sycl::specialization_id<int> rounds(1);
constexpr sycl::specialization_id<Filter> filter(Filter{{1, 0, 0}, false});

int main() {
  constexpr size_t n = 1 << 21;
  sycl::queue queue;
  sycl::buffer<float> results{sycl::range(n)};
  auto run = [&](bool set) {
    queue.submit([&](sycl::handler &h) {
      sycl::accessor out(results, h, sycl::write_only, sycl::no_init);
      if (set) {
        h.set_specialization_constant<rounds>(4);
        h.set_specialization_constant<filter>(Filter{{1, 2, 3}, true});
      }
      h.parallel_for(sycl::range(n), [=](sycl::item<1> i, sycl::kernel_handler constants) {
        Filter chosen = constants.get_specialization_constant<filter>();
        float sum = 0;
        for (int round = 0; round < constants.get_specialization_constant<rounds>(); round++)
          for (int k = 0; k < 3; k++)
            sum += chosen.weights[k] * sample(i[0] + k);
        out[i] = chosen.negate ? -sum : sum;
      });
    });
  };
  run(false);
  expect(sycl::host_accessor(results)[9] == sample(9), "the defaults");
  measure(queue, [&] { run(true); });
  sycl::host_accessor out(results, sycl::read_only);
  for (size_t i = 0; i < n; i++)
    expect(out[i] == -4 * (sample(i) + 2 * sample(i + 1) + 3 * sample(i + 2)), "a sum");
}
