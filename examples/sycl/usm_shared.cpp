// Shared memory: lists that the host links, and kernels walk from one allocation to another.

#include "example.hpp"

struct Node {
  Node *next;
  int value;
};

int main() {
  constexpr size_t lists = 1 << 16, length = 8;
  sycl::queue queue;
  Node *levels[length];
  for (Node *&level : levels)
    level = sycl::malloc_shared<Node>(lists, queue);
  for (size_t depth = 0; depth < length; depth++)
    for (size_t i = 0; i < lists; i++)
      levels[depth][i] = {depth + 1 < length ? levels[depth + 1] + (5 * i + 1) % lists : nullptr,
                          sample(i + depth)};
  auto total = [heads = levels[0]](size_t i) {
    int sum = 0;
    for (const Node *node = heads + i; node; node = node->next)
      sum += node->value;
    return sum;
  };
  int *sums = sycl::malloc_shared<int>(lists, queue);
  measure(queue, [&] { queue.parallel_for(lists, [=](sycl::id<1> i) { sums[i] = total(i); }); });
  for (size_t i = 0; i < lists; i++)
    expect(sums[i] == total(i), "a list's sum");
  for (Node *level : levels)
    sycl::free(level, queue);
  sycl::free(sums, queue);
}
