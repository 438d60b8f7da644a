// Functions of three 64-bit words, built both as kernels and for the host. A name's start says which
// numbers the test puts in those words.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;
#define VECTOR(name, T, count) typedef T name __attribute__((ext_vector_type(count)))
VECTOR(half2, half, 2);
VECTOR(float2, float, 2);
VECTOR(short2, short, 2);
VECTOR(ushort2, u16, 2);
VECTOR(char4, char, 4);
VECTOR(uchar4, u8, 4);
VECTOR(uint8, u32, 8);
#define AS(T, x) __builtin_astype(x, T)

#ifdef __AMDGCN__
#define CASE(name, ...)                                                  \
  static u64 of_##name(u64 x, u64 y, u64 z) { __VA_ARGS__; }             \
  kernel void name(global const u64* in, global u64* out) {              \
    const u32 i = __builtin_amdgcn_workgroup_id_x() * 128 + __builtin_amdgcn_workitem_id_x(); \
    out[i] = of_##name(in[3 * i], in[3 * i + 1], in[3 * i + 2]);         \
  }
#else
#define CASE(name, ...) u64 name(u64 x, u64 y, u64 z) { __VA_ARGS__; }
#endif

// All NaNs count as one.
static u64 h(half v) { return v != v ? 1UL << 63 : AS(u16, v); }
static u64 f(float v) { return v != v ? 1UL << 63 : AS(u32, v); }
static u64 d(double v) { return v != v ? ~0UL : AS(u64, v); }
static u64 mix(u64 a, u64 b) { return a * 0x9e3779b97f4a7c15 + (b ^ b >> 29); }
#define MIX3(a, b, c) mix(mix(a, b), c)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ORDER(a, b) ((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a > b) << 4 | !(a >= b) << 5)

#define INTEGERS(name, T, U, bits)                                                              \
  CASE(int_##name##_ring, U a = x, b = y, c = z; return MIX3((U)(1U * a * b + c), (U)(a - b), (U)(a + b + c))) \
  CASE(int_##name##_logic, T a = x, b = y, c = z; return MIX3(a & b | c, ~(a ^ b), a & b | ~a & c)) \
  CASE(int_##name##_shift, T a = x; u32 n = y % bits; return mix((U)((U)a << n), a >> n))       \
  CASE(int_##name##_divide, T a = x, b = (T)y >> z % bits; return b == 0 || b == -1 ? 0 : mix(a / b, a % b)) \
  CASE(int_##name##_order, T a = x, b = y, c = z;                                                \
       return MIX3(ORDER(a, b), MIN(MIN(a, b), c), MAX(MIN(a, b), MIN(MAX(a, b), c))))          \
  CASE(int_##name##_convert, T a = x; return mix(f((float)a), d((double)a)))
INTEGERS(i8, char, u8, 8)
INTEGERS(i16, short, u16, 16)
INTEGERS(u16, u16, u16, 16)
INTEGERS(i32, int, u32, 32)
INTEGERS(u32, u32, u32, 32)
INTEGERS(i64, long, u64, 64)
INTEGERS(u64, u64, u64, 64)

CASE(int_bits, u32 a = x; return MIX3(__builtin_popcountl(x), a ? __builtin_clz(a) : 32,
                                      mix(y ? __builtin_ctzl(y) : 64, __builtin_bitreverse32(z))))
CASE(int_bytes, return MIX3(__builtin_bswap32(x), __builtin_rotateleft32(y, z),
                            AS(u32, AS(uchar4, (u32)x).wxxy + AS(uchar4, (u32)y))))
CASE(int_fields, u32 a = x; return MIX3(a >> 7 & 0x7ff, (int)(a << 5) >> 20,
                                        (a & 0xffffff) * (u32)(y & 0xffffff) + (u32)z))
CASE(int_wide, return MIX3((long)(int)x * (int)y + z, (u64)(u32)x * (u32)y >> 32,
                           (long)(int)x * ((int)(y << 8) >> 8) >> 32))
CASE(int_saturate, u32 a = x, b = y; long s = (long)(int)a + (int)b;
     return MIX3(a > b ? a - b : 0, a + b < a ? ~0U : a + b, (int)MAX(MIN(s, 2147483647L), -2147483648L)))
CASE(int_pairs, short2 a = AS(short2, (u32)x), b = AS(short2, (u32)y); ushort2 c = AS(ushort2, (u32)z);
     return MIX3(AS(u32, c * c.yx + AS(ushort2, a)), AS(u32, a > b ? a : b.yx), AS(u32, a >> b)))
CASE(int_dot, char4 a = AS(char4, (u32)x), b = AS(char4, (u32)y);
     return (u32)z + (u32)(a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w))
CASE(int_loop, u64 sum = z; for (u32 i = 0; i < x % 19; ++i) {
  if (sum % 3 == 0) { sum += y; continue; }
  if (sum % 31 == 1) break;
  sum = mix(sum, i);
} return sum)
CASE(int_stack, u8 bytes[70]; for (int i = 0; i < 70; ++i) bytes[i] = x >> i % 57;
     bytes[y % 70] = z; u64 word; __builtin_memcpy(&word, &bytes[z % 60], 8); return word)
CASE(int_indexed, uint8 v = (uint8)(x, y, z, x >> 32, y >> 32, z >> 32, 5, 6); v[x % 8] = 77;
     return mix(v[y % 8], v[z % 8]))
__attribute__((noinline)) static u64 callee(u64* p, u32 n) { p[n % 5] += n; return p[n / 5 % 5]; }
CASE(int_calls, u64 own[5] = {x, y, z, 1, 2}; return mix(callee(own, x), callee(own, y) + own[z % 5]))

#define FLOATS(name, T, U, show, ...)                                                      \
  CASE(name, T a = AS(T, (U)x), b = AS(T, (U)y), c = AS(T, (U)z); return __VA_ARGS__)
#define ALL_FLOATS(name, T, U, s)                                                          \
  FLOATS(name##_add, T, U, s, mix(s(a + b), s(-a - c)))                                    \
  FLOATS(name##_multiply, T, U, s, s(a * b))                                               \
  FLOATS(name##_order, T, U, s, mix(ORDER(a, b), s(a < c ? -a : b)))                       \
  FLOATS(name##_convert, T, U, s, MIX3(h((half)(float)a), f((float)a), d((double)a)))      \
  FLOATS(name##_to_integer, T, U, s,                                                       \
         MIX3(a > -3e4f && a < 3e4f ? (int)a : 0, b >= 0 && b < 4e9f ? (u32)b : 0,         \
              c > -9e18f && c < 9e18f ? (long)c : 0))
ALL_FLOATS(f16, half, u16, h)
ALL_FLOATS(f32, float, u32, f)
ALL_FLOATS(f64, double, u64, d)
#define WIDE_FLOATS(name, T, U, s, suffix)                                                 \
  FLOATS(name##_divide, T, U, s, s(a / b))                                                 \
  FLOATS(name##_fused, T, U, s, s(__builtin_fma##suffix(a, -b, __builtin_fabs##suffix(c)))) \
  FLOATS(name##_round, T, U, s, mix(MIX3(s(__builtin_floor##suffix(a)), s(__builtin_ceil##suffix(b)), \
         s(__builtin_trunc##suffix(c))), s(__builtin_rint##suffix(a))))                    \
  FLOATS(name##_extremes, T, U, s, a != a || b != b ? 0 : s(__builtin_fmax##suffix(a, b) + 0)) \
  FLOATS(name##_classes, T, U, s, __builtin_isinf(a) | __builtin_isnormal(b) << 1 | __builtin_isnan(c) << 2)
WIDE_FLOATS(f32, float, u32, f, f)
WIDE_FLOATS(f64, double, u64, d, )
CASE(f16_pairs, half2 a = AS(half2, (u32)x), b = AS(half2, (u32)y); half2 s = a + -b.yx, p = a.yy * b;
     return mix(h(s.x) + 3 * h(s.y), h(p.x) + 3 * h(p.y)))
CASE(f16_mixed, half2 a = AS(half2, (u32)x);
     return f(__builtin_fmaf(a.x, a.y, AS(half2, (u32)z).y)))
CASE(f32_pairs, float2 a = AS(float2, x), b = AS(float2, y); float2 s = a + -b.yx, p = a.yy * b;
     return mix(f(s.x) + 3 * f(s.y), f(p.x) + 3 * f(p.y)))
