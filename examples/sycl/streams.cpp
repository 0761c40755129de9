// Output from a kernel, through a stream and through printf.

#include "example.hpp"

#include <string>
#include <unistd.h>

#ifdef __SYCL_DEVICE_ONLY__
__attribute__((opencl_constant))
#endif
static const char format[] = "printf %d %.2f\n";

int main() {
  sycl::queue queue;
  auto speak = [&](bool aloud) {
    queue.submit([&](sycl::handler &h) {
      sycl::stream out(1024, 128, h);
      h.parallel_for(64, [=](sycl::id<1> i) {
        if (aloud && i == 42)
          out << "item " << i[0] << ' ' << 1.5f << ' ' << sycl::hex << 255 << sycl::endl;
      });
    }).wait();
    queue.single_task([=] {
      if (aloud)
        sycl::ext::oneapi::experimental::printf(format, 7, 0.25);
    }).wait();
  };
  measure(queue, [&] { speak(false); });

  std::fflush(stdout);
  std::FILE *capture = std::tmpfile();
  int original = dup(STDOUT_FILENO);
  dup2(fileno(capture), STDOUT_FILENO);
  speak(true);
  queue.wait();
  std::fflush(stdout);
  dup2(original, STDOUT_FILENO);
  char text[256] = {};
  expect(pread(fileno(capture), text, sizeof text - 1, 0) > 0, "there is output");
  expect(std::string(text).find("item 42 1.5 ff\n") != std::string::npos, "the stream's line");
  expect(std::string(text).find("printf 7 0.25\n") != std::string::npos, "printf's line");
}
