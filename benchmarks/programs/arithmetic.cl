// For the interpreter, and unchanged for Oclgrind.
#ifdef __AMDGCN__
#define get_local_id(d) (d == 0 ? __builtin_amdgcn_workitem_id_x() : __builtin_amdgcn_workitem_id_y())
#define get_group_id(d) (d == 0 ? __builtin_amdgcn_workgroup_id_x() : __builtin_amdgcn_workgroup_id_y())
#define barrier(flags)                                    \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");  \
  __builtin_amdgcn_s_barrier();                           \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#endif

kernel void saxpy(global float* out, global const float* in, unsigned long n) {
  const unsigned i = get_group_id(0) * 256 + get_local_id(0);
  if (i < n) out[i] += 3 * in[i];
}

kernel void reduce(global float* out, global const float* in, unsigned long n) {
  local float sums[256];
  const unsigned own = get_local_id(0);
  const unsigned i = get_group_id(0) * 256 + own;
  sums[own] = i < n ? in[i] : 0;
  for (unsigned step = 128; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own < step) sums[own] += sums[own + step];
  }
  if (own == 0) out[get_group_id(0)] = sums[0];
}

// The square of an n by n matrix.
kernel void multiply(global float* out, global const float* in, unsigned long n) {
  local float a[16][16], b[16][16];
  const unsigned x = get_local_id(0), y = get_local_id(1);
  const unsigned column = get_group_id(0) * 16 + x, row = get_group_id(1) * 16 + y;
  float sum = 0;
  for (unsigned tile = 0; tile < n; tile += 16) {
    a[y][x] = in[row * n + tile + x];
    b[y][x] = in[(tile + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; ++k) sum += a[y][k] * b[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[row * n + column] = sum;
}
