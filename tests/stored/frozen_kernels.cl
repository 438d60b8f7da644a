// The source of fixtures/logs/frozen-kernels.co, which the stored logs of frozen_program.cpp load.
// The build does not compile it, because another compiler would give other code. It was made by:
//   clang-15 -x cl -cl-std=CL2.0 -cl-kernel-arg-info -cl-no-stdinc -O2 -target amdgcn-amd-amdhsa \
//     -mcpu=gfx90a -mcode-object-version=4 -nogpulib -fvisibility=default frozen_kernels.cl

#define WORK_ITEM (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())

__kernel void add_one(__global int* data) { data[WORK_ITEM] += 1; }

__kernel void write_ramp(__global int* data, int base) { data[WORK_ITEM] = base + WORK_ITEM; }

__kernel void write_indirect(__global int* __global* table, int base) {
  table[0][WORK_ITEM] = base + WORK_ITEM;
}

__kernel void store_pointer(__global void* __global* out, __global void* value) { *out = value; }
