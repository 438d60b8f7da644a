// A tool that only keeps the table, for a benchmark to find.
#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {
void* kept_table;

bool OnLoad(void* table, uint64_t, uint64_t, const char* const*) {
  kept_table = table;
  return true;
}
}
#pragma GCC visibility pop
