// Maths functions of SYCL and of the C++ library, in both precisions.

#include "example.hpp"

#include <complex>

template <typename Real> Real blend(Real x) {
  std::complex<Real> turn = std::complex<Real>(sycl::cos(x), sycl::sin(x)) * std::complex<Real>(x, 1);
  return turn.real() + std::exp(-x) * sycl::log(x + 2) + std::erf(x) + sycl::pow(x + 1, Real(0.3));
}

int main() {
  constexpr size_t n = 1 << 19;
  sycl::queue queue;
  sycl::buffer<float> singles{sycl::range(n)};
  sycl::buffer<double> doubles{sycl::range(n)};
  measure(queue, [&] {
    queue.submit([&](sycl::handler &h) {
      sycl::accessor single(singles, h, sycl::write_only, sycl::no_init);
      sycl::accessor twice(doubles, h, sycl::write_only, sycl::no_init);
      h.parallel_for(n, [=](sycl::id<1> i) {
        single[i] = blend(float(i[0]) * 8 / n);
        twice[i] = blend(double(i[0]) * 8 / n);
      });
    });
  });
  sycl::host_accessor single(singles, sycl::read_only);
  sycl::host_accessor twice(doubles, sycl::read_only);
  for (size_t i = 0; i < n; i++) {
    double wanted = blend(double(i) * 8 / n);
    expect(near(single[i], wanted) && near(twice[i], wanted, 1e-12), "a value");
  }
}
