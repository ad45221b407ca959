// The words that kernels are written in, for SYCL. kernels/common.h says what they mean.

#include <sycl/atomic_ref.hpp>
#include <sycl/builtins.hpp>
#include <sycl/ext/oneapi/dot_product.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/group_local_memory.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>
#include <sycl/group_barrier.hpp>

namespace oneapi = sycl::ext::oneapi;

using uint4 = uint32_t __attribute__((ext_vector_type(4)));

template <class T, int Count>
struct alignas(16) LocalArray {
  T values[Count];
};

#if SUB_GROUP == 1
#define SUB_GROUP_ATTRIBUTE
#else
// DPC++ 2025.3 ignores the property sub_group_size on a kernel that is a plain function.
#define SUB_GROUP_ATTRIBUTE [[sycl::reqd_sub_group_size(SUB_GROUP)]]
#endif

#define KERNEL                                                                    \
  extern "C" SUB_GROUP_ATTRIBUTE SYCL_EXTERNAL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY( \
      (oneapi::experimental::nd_range_kernel<3>))                                 \
      SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((oneapi::experimental::work_group_size<1, 1, GROUP>))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL
#define LOCAL
#define TABLE static constexpr
#define LOCAL_ARRAY(type, name, count) \
  type* const name = oneapi::group_local_memory_for_overwrite<LocalArray<type, count>>(work_group())->values

// The C library's functions of these names would take doubles, which not all devices have.
#define exp sycl::exp
#define log1p sycl::log1p
#define rsqrt sycl::rsqrt
#define sinpi sycl::sinpi
#define cospi sycl::cospi
#define round sycl::round
#define fma sycl::fma
#define fmin sycl::fmin
#define fmax sycl::fmax
using sycl::max;
using sycl::min;

FUNCTION sycl::group<3> work_group() { return oneapi::this_work_item::get_work_group<3>(); }
FUNCTION sycl::sub_group sub_group() { return oneapi::this_work_item::get_sub_group(); }

// SYCL's last dimension is the one that varies fastest.
FUNCTION int item() { return work_group().get_local_id(2); }
FUNCTION int group_x() { return work_group().get_group_id(2); }
FUNCTION int group_y() { return work_group().get_group_id(1); }
FUNCTION int group_z() { return work_group().get_group_id(0); }
FUNCTION void synchronize() { sycl::group_barrier(work_group()); }
FUNCTION float exchange(float value, int mask) { return sycl::permute_group_by_xor(sub_group(), value, mask); }

FUNCTION int take_ticket(int* counter) {
  using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::work_group,
                                   sycl::access::address_space::local_space>;
  return Counter(*counter).fetch_add(1);
}

FUNCTION float from_bits(uint32_t bits) { return sycl::bit_cast<float>(bits); }
FUNCTION uint32_t to_bits(float value) { return sycl::bit_cast<uint32_t>(value); }
FUNCTION float from_half(uint16_t bits) { return sycl::bit_cast<sycl::half>(bits); }
FUNCTION uint16_t to_half(float value) { return sycl::bit_cast<uint16_t>(sycl::half(value)); }

#define HAS_DOT_BYTES
FUNCTION int dot_bytes(uint32_t a, uint32_t b, int sum) { return oneapi::dot_acc((int32_t)a, (int32_t)b, sum); }
