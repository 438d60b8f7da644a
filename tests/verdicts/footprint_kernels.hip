// Kernels whose footprints are known. A launch has 4 workgroups of 64.
#define KERNEL extern "C" __attribute__((global)) void
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define ITEM (GROUP * __builtin_amdgcn_workgroup_size_x() + LANE)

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
KERNEL counter(int* to, const int*, int) { __atomic_fetch_add(to + 2, 1, __ATOMIC_SEQ_CST); }
KERNEL loop(int* to, const int* from, int count) {
  for (int i = ITEM; i < count; i += 256) to[i] = from[i];
}
KERNEL scatter(int* to, const int* from, int) { to[from[ITEM]] = 1; }
KERNEL either(int* to, int* other, int count) { (LANE < count ? to : other)[ITEM] = 1; }
KERNEL indirect(int**, int** table, int) { table[GROUP][LANE] = 1; }
KERNEL publish(int** to, int* other, int) { *to = other + 1; }
KERNEL stub(int*, int*, int) {}
