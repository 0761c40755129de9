// A five-point stencil on two-dimensional buffers.

#include "example.hpp"

int main() {
  constexpr size_t rows = 1500, columns = 2000;
  sycl::queue queue;
  std::vector<float> grid(rows * columns);
  for (size_t i = 0; i < grid.size(); i++)
    grid[i] = sample(i);
  sycl::buffer<float, 2> from(static_cast<const float *>(grid.data()), {rows, columns});
  sycl::buffer<float, 2> to({rows, columns});
  measure(queue, [&] {
    queue.submit([&](sycl::handler &h) {
      sycl::accessor in(from, h, sycl::read_only);
      sycl::accessor out(to, h, sycl::write_only, sycl::no_init);
      h.parallel_for(sycl::range(rows - 2, columns - 2), [=](sycl::item<2> item) {
        size_t y = item[0] + 1, x = item[1] + 1;
        out[y][x] = in[y - 1][x] + in[y + 1][x] + in[y][x - 1] + in[y][x + 1] - 4 * in[y][x];
      });
    });
  });
  sycl::host_accessor out(to, sycl::read_only);
  for (size_t y = 1; y + 1 < rows; y++)
    for (size_t x = 1; x + 1 < columns; x++) {
      const float *at = &grid[y * columns + x];
      expect(out[y][x] == *(at - columns) + at[columns] + at[-1] + at[1] - 4 * *at, "a cell");
    }
}
