// Stands in for the headers that only host code uses, such as <vector> and <iostream>.
// The types exist so that declarations parse. They have no members, so device code cannot use one.
#pragma once
#include <ulpcheck/integers.cuh>

struct FILE;

// They order a kernel against the one before it, and an audit's launches never overlap.
#define cudaGridDependencySynchronize() ((void)0)
#define cudaTriggerProgrammaticLaunchCompletion() ((void)0)

namespace std {

using ::FILE; using ::printf; using ::memcpy; using ::memset; using ::malloc; using ::free;
struct string {};
struct mutex {};
struct ostream {};
struct exception {};
struct runtime_error : exception {};
template <class...> struct vector {};
template <class...> struct map {};
template <class...> struct set {};
template <class...> struct unordered_map {};
template <class...> struct unordered_set {};
template <class...> struct unique_ptr {};
template <class...> struct shared_ptr {};
template <class...> struct function {};
template <class...> struct atomic {};
template <class...> struct optional {};
template <class...> struct tuple {};
template <class...> struct variant {};

// Device code does use this one, for tables of coefficients.
template <class T, size_t N> struct array {
    T items[N];
    __device__ constexpr T& operator[](size_t i) { return items[i]; }
    __device__ constexpr const T& operator[](size_t i) const { return items[i]; }
    __device__ constexpr const T* begin() const { return items; }
    __device__ constexpr const T* end() const { return items + N; }
    __device__ constexpr size_t size() const { return N; }
};

}  // namespace std
