// The words that kernels are written in, for CUDA. kernels/common.h says what they mean.

typedef unsigned char uint8_t;
typedef signed char int8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

// Two groups should fit on a multiprocessor, so that one computes while the other loads.
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP, 2)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define TABLE __device__ const  // Constant memory would serve a warp's different addresses one after another.
#define LOCAL_ARRAY(type, name, count) __shared__ __align__(16) type name[count]

FUNCTION int item() { return threadIdx.x; }
FUNCTION int group_x() { return blockIdx.x; }
FUNCTION int group_y() { return blockIdx.y; }
FUNCTION int group_z() { return blockIdx.z; }
FUNCTION void synchronize() { __syncthreads(); }
FUNCTION int take_ticket(int* counter) { return atomicAdd(counter, 1); }
FUNCTION float exchange(float value, int mask) { return __shfl_xor_sync(0xffffffffU, value, mask); }

FUNCTION float from_bits(uint32_t bits) { return __uint_as_float(bits); }
FUNCTION uint32_t to_bits(float value) { return __float_as_uint(value); }

FUNCTION float from_half(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

FUNCTION uint16_t to_half(float value) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#define HAS_QUICK_MATH
FUNCTION float quick_exp(float x) { return __expf(x); }
FUNCTION float quick_inverse(float x) { return __fdividef(1, x); }

#define HAS_TO_HALVES
FUNCTION uint32_t to_halves(float low, float high) {
  uint32_t bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

#define HAS_DOT_BYTES
FUNCTION int dot_bytes(uint32_t a, uint32_t b, int sum) { return __dp4a((int)a, (int)b, sum); }

#define HAS_LOOK_UP_BYTES
FUNCTION uint32_t look_up_bytes(uint32_t codes, const uint32_t* table) {
  const uint32_t nibbles = __byte_perm(codes | codes >> 4, 0, 0x0020);
  const uint32_t low = __byte_perm(table[0], table[1], nibbles & 0x7777);
  const uint32_t high = __byte_perm(table[2], table[3], nibbles & 0x7777);
  return __byte_perm(low, high, 0x3210 | (nibbles & 0x8888) >> 1);
}
