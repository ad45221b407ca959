// The words that kernels are written in, for OpenCL C 1.2. kernels/common.h says what they mean.

typedef uchar uint8_t;
typedef char int8_t;
typedef ushort uint16_t;
typedef uint uint32_t;
typedef long int64_t;
typedef ulong uint64_t;

#if SUB_GROUP == 1
#define SUB_GROUP_ATTRIBUTE
#elif defined(cl_qcom_reqd_sub_group_size)
#pragma OPENCL EXTENSION cl_qcom_reqd_sub_group_size : enable
#define SUB_GROUP_ATTRIBUTE __attribute__((qcom_reqd_sub_group_size("half")))
#else
#define SUB_GROUP_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(SUB_GROUP)))
#endif

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) SUB_GROUP_ATTRIBUTE
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define TABLE __constant
#define LOCAL_ARRAY(type, name, count) __local type name[count] __attribute__((aligned(16)))

#define quad quad_index  // The language reserves this word.

#if !ON_CPU
// fma() must round once, which a GPU without the instruction emulates. This is fused wherever that is quick.
#undef fma
#define fma(a, b, c) ((a) * (b) + (c))
#endif

FUNCTION int item(void) { return (int)get_local_id(0); }
FUNCTION int group_x(void) { return (int)get_group_id(0); }
FUNCTION int group_y(void) { return (int)get_group_id(1); }
FUNCTION int group_z(void) { return (int)get_group_id(2); }
FUNCTION void synchronize(void) { barrier(CLK_LOCAL_MEM_FENCE); }
FUNCTION int take_ticket(LOCAL int* counter) { return atomic_inc(counter); }

#if SUB_GROUP > 1 && defined(cl_qcom_subgroup_shuffle) && !defined(cl_khr_subgroup_shuffle)
#pragma OPENCL EXTENSION cl_qcom_subgroup_shuffle : enable
FUNCTION float exchange(float value, int mask) {
  return qcom_sub_group_shuffle_xor(value, (uint)mask, CLK_SUB_GROUP_SHUFFLE_WIDTH_WAVE_SIZE_QCOM, 0.0F);
}
#elif SUB_GROUP > 1
FUNCTION float exchange(float value, int mask) { return sub_group_shuffle_xor(value, (uint)mask); }
#endif

FUNCTION float from_bits(uint32_t bits) { return as_float(bits); }
FUNCTION uint32_t to_bits(float value) { return as_uint(value); }

#ifdef DEVICE_HAS_HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
FUNCTION float from_half(uint16_t bits) { return as_half(bits); }
#else
// A half may alias only bytes.
FUNCTION float from_half(uint16_t bits) {
  const uchar2 bytes = as_uchar2(bits);
  return vload_half(0, (const half*)&bytes);
}
#endif

FUNCTION uint16_t to_half(float value) {
  uchar2 bytes;
  vstore_half_rte(value, 0, (half*)&bytes);
  return as_ushort(bytes);
}

// Intel's runtime for CPUs has it, but at half the speed of the plain code.
#if defined(DEVICE_HAS_DOTS) && defined(__opencl_c_integer_dot_product_input_4x8bit_packed) && !ON_CPU
#define HAS_DOT_BYTES
FUNCTION int dot_bytes(uint32_t a, uint32_t b, int sum) { return sum + dot_4x8packed_ss_int(a, b); }
#endif
