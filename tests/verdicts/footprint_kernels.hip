// Kernels whose footprints are known. A launch has 4 workgroups of 64.
#define KERNEL extern "C" __attribute__((global)) void
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define SIZE unsigned(__builtin_amdgcn_workgroup_size_x())
#define ITEM (GROUP * SIZE + LANE)
#define ITEMS ((__builtin_amdgcn_grid_size_x() + SIZE - 1) / SIZE * SIZE)

struct Triple {
  float x, y, z;
};

KERNEL each(int* to, const int* from, int) { to[ITEM] = from[ITEM]; }
KERNEL guarded(long* to, const int* from, int count) {
  if (int(ITEM) < count) to[int(ITEM)] = from[ITEM];
}
KERNEL otherwise(char* to, const int*, int count) {
  if (int(ITEM) < count) return;
  to[ITEM] = 1;
}
KERNEL after_guard(int* to, const int* from, int count) {
  int value = 0;
  if (int(ITEM) < count) value = from[ITEM];
  to[ITEM] = value;
}
KERNEL shifted(short* to, const int*, int count) { to[ITEM + count] = 1; }
KERNEL backwards(int* to, const int*, int count) { to[count - int(ITEM)] = 1; }
KERNEL strided(int* to, const int*, int count) { to[ITEM * count] = 1; }
KERNEL triples(Triple* to, const int* from, int) { to[ITEM] = {1, float(*from), 3}; }
KERNEL reduce(int* to, const int* from, int count) {
  __attribute__((shared)) int sums[64];
  sums[LANE] = 0;
  for (int i = LANE; i < count; i += 64) sums[LANE] += from[i];
  __builtin_amdgcn_s_barrier();
  if (LANE == 0) to[GROUP] = sums[0] + sums[63];
}
KERNEL counter(int* to, const int*, int) { __atomic_fetch_or(to + 2, -1, __ATOMIC_SEQ_CST); }
KERNEL loop(int* to, const int* from, int count) {
  for (int i = ITEM; i < count; i += 256) to[i] = from[i];
}
KERNEL grid_stride(int* to, const int* from, int count) {
  for (int i = ITEM; i < 7 * count; i += ITEMS) to[i] = from[i];
}
KERNEL long_stride(Triple* to, const int*, int count) {
  for (unsigned long i = ITEM; i < 3UL * count; i += ITEMS) to[i] = {1, 2, 3};
}
KERNEL unrolled(int* to, const int* from, int count) {
#pragma unroll 4
  for (int i = LANE; i < 9 * count; i += SIZE) to[i] = from[i];
}
KERNEL chunks(int* to, const int* from, int count) {
  const int end = int(GROUP + 1) * 150 < 5 * count ? (GROUP + 1) * 150 : 5 * count;
  for (int i = GROUP * 150 + LANE; i < end; i += SIZE) to[i] = from[i];
}
KERNEL rows(int* to, const int* from, int count) {
  for (int row = ITEM / 16; row < 30; row += ITEMS / 16) {
    for (int i = LANE % 16; i < count; i += 16) to[row * count + i] = from[i];
  }
}
KERNEL pitched(int* to, const int* from, int count) {
  for (int i = LANE; i < count; i += SIZE) to[GROUP * (count + 1) + i] = from[i];
}
KERNEL count_down(short* to, const int* from, int count) {
  for (int i = count; i != 0; --i) to[ITEM * count + i - 1] = from[i];
}
KERNEL interleaved(int* to, const int* from, int count) {
  if (int(ITEM) < count) to[2 * ITEM] = to[2 * ITEM + 2] = from[ITEM];
}
KERNEL flagged(int* to, const int* from, int) {
  if (from[ITEM] > 9) to[ITEM] = 1;
}
KERNEL until(int* to, const int* from, int count) {
  for (int i = LANE; i < count && from[i] != 0; i += SIZE) to[i] = 1;
}
KERNEL after_search(int* to, const int* from, int) {
  int i = ITEM;
  while (from[i] > 9) ++i;
  to[ITEM] = i;
}
KERNEL checked_scatter(int* to, const unsigned* from, int count) {
  if (from[ITEM] < count) to[from[ITEM]] = 1;
}
KERNEL far_scatter(Triple* to, const long* from, int) { to[from[ITEM] % 99] = {1, 2, 3}; }
KERNEL scatter(int* to, const int* from, int) { to[from[ITEM]] = 1; }
KERNEL either(int* to, int* other, int count) { (LANE < count ? to : other)[ITEM] = 1; }
KERNEL indirect(int**, int** table, int) { table[GROUP][LANE] = 1; }
KERNEL publish(int** to, int* other, int) { *to = other + 1; }
KERNEL stub(int*, int*, int) {}
