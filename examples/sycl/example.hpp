// What the examples share: each does its work a few times, checks the result and prints the time.

#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <sycl/sycl.hpp>
#include <vector>

inline void expect(bool holds, const char *what) {
  if (!holds) {
    std::fprintf(stderr, "wrong: %s\n", what);
    std::exit(1);
  }
}

inline bool near(double got, double wanted, double tolerance = 1e-4) {
  return std::abs(got - wanted) <= tolerance * std::max(1.0, std::abs(wanted));
}

// Runs `work` once, which compiles its kernels, and then ten more times.
template <typename Work> void measure(sycl::queue &queue, Work work) {
  auto once = [&] {
    auto start = std::chrono::steady_clock::now();
    work();
    queue.wait_and_throw();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  };
  double first = once(), best = once();
  for (int turn = 1; turn < 10; turn++)
    best = std::min(best, once());
  auto device = queue.get_device().get_info<sycl::info::device::name>();
  std::printf("first %.1f ms, best %.3f ms, on %s\n", first, best, device.c_str());
}

// Small whole numbers in no simple order, whose sums are exact in floating point.
inline int sample(size_t index) { return static_cast<unsigned>(index * 2654435761u) >> 28; }
