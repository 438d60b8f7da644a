// 62 kernels, with names as long as those of a framework's templates.

#define KERNEL(name) \
  __kernel void vectorized_elementwise_kernel_with_##name##_functor_on_contiguous_tensors(void) {}
#define KERNELS(operation) \
  KERNEL(operation##_bool) KERNEL(operation##_char) KERNEL(operation##_short) \
  KERNEL(operation##_int) KERNEL(operation##_long) KERNEL(operation##_half) \
  KERNEL(operation##_bfloat) KERNEL(operation##_float) KERNEL(operation##_double) \
  KERNEL(operation##_complex)

KERNELS(add) KERNELS(subtract) KERNELS(multiply) KERNELS(divide) KERNELS(compare) KERNELS(clamp)
KERNEL(fill) KERNEL(copy)
