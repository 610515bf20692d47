"""The number formats, each a value, so that one code path serves them all."""

import enum
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class FloatClass(enum.IntEnum):
    ZERO = 0
    SUBNORMAL = 1
    NORMAL = 2
    INFINITE = 3
    NAN = 4


class Overflow(enum.Enum):
    """What becomes of a value that is too large for a format."""

    INFINITY = enum.auto()
    NAN = enum.auto()
    SATURATE = enum.auto()  # It becomes the largest finite value of its sign.


@dataclass(frozen=True)
class Dtype:
    """A number format. A float is a sign bit, an exponent field and a fraction field.

    A float's *magnitude bits* are all but its sign. They count up through the finite values, to
    `largest_bits`. In IEEE's formats the whole top binade comes next: infinity, then the NaNs.
    A format with no infinity uses that binade for numbers, except for its one NaN if it has one.

    An *ordinal* numbers the bit patterns in order, from 0 to 2^bits - 1. For a float the order
    is: negative NaNs, -inf, ..., -0, +0, ..., +inf, positive NaNs.
    """

    name: str
    bits: int
    precision: int  # significand bits, the hidden one included; 0 for an integer
    cuda: str
    numpy_name: str  # in NumPy or in ml_dtypes
    has_infinity: bool = True
    has_nan: bool = True
    saturates: bool = False

    @property
    def is_float(self) -> bool:
        return self.precision > 0

    @property
    def numpy(self) -> np.dtype[Any]:
        if self.is_in_numpy:
            return np.dtype(self.numpy_name)
        import ml_dtypes

        extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.numpy_name))
        return extended

    @property
    def is_in_numpy(self) -> bool:
        """Whether NumPy itself has it. A .npy file holds the others as plain bytes."""
        return hasattr(np, self.numpy_name)

    @property
    def storage_bits(self) -> int:
        """The width of one element of an array, which is a whole number of bytes."""
        return 8 * math.ceil(self.bits / 8)

    @property
    def unsigned(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.storage_bits // 8}")

    @property
    def sign_bit(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def bias(self) -> int:
        """What the exponent field holds for the binade that starts at 1."""
        return (1 << (self.bits - self.precision - 1)) - 1 if self.is_float else 0

    @property
    def min_exponent(self) -> int:
        """The exponent of the smallest normal value."""
        return 1 - self.bias

    @property
    def max_exponent(self) -> int:
        """The exponent of the largest finite value of a float."""
        return (self.largest_bits >> (self.precision - 1)) - self.bias if self.is_float else 0

    @property
    def least_exponent(self) -> int:
        """The exponent of the smallest subnormal."""
        return self.min_exponent - self.precision + 1

    @property
    def largest_bits(self) -> int:
        """The bits of the largest finite value."""
        if self.has_infinity:
            return self.infinity_bits - 1
        return self.nan_bits - 1 if self.has_nan else self.sign_bit - 1

    @property
    def infinity_bits(self) -> int:
        assert self.has_infinity, f"{self.name} has no infinity."
        return self.sign_bit - (1 << (self.precision - 1))

    @property
    def nan_bits(self) -> int:
        """The NaN that NVIDIA's arithmetic gives, which has every magnitude bit set."""
        assert self.has_nan, f"{self.name} has no NaN."
        return self.sign_bit - 1

    @property
    def overflow(self) -> Overflow:
        if self.saturates:
            return Overflow.SATURATE
        return Overflow.INFINITY if self.has_infinity else Overflow.NAN

    @property
    def overflow_bits(self) -> int:
        """The magnitude bits that a value gets if it is too large."""
        return self.largest_bits if self.saturates else self.largest_bits + 1

    @property
    def overflow_value(self) -> float:
        """What a positive value becomes if it is too large."""
        if self.saturates:
            return self.largest
        return math.inf if self.has_infinity else math.nan

    @property
    def largest(self) -> float:
        if not self.is_float:
            return float(self.largest_bits)
        hidden_bit = 1 << (self.precision - 1)
        significand = hidden_bit + self.largest_bits % hidden_bit
        return math.ldexp(significand, self.max_exponent - self.precision + 1)

    @property
    def smallest_normal(self) -> float:
        return 2.0**self.min_exponent

    @property
    def binades(self) -> int:
        """How many values `binade` can give."""
        return 1 << (self.bits - self.precision + 1) if self.is_float else 2 * self.bits

    @property
    def infinite_binade(self) -> int | None:
        """The exponent field that holds infinity and NaN and no number, if there is one."""
        return self.binades // 2 - 1 if self.has_infinity else None

    def magnitude(self, bits: ArrayLike) -> Array:
        """A float's bit patterns without their sign, as uint64."""
        return np.asarray(bits).astype(np.uint64) & np.uint64(self.sign_bit - 1)

    def classify(self, bits: ArrayLike) -> Array:
        """The FloatClass of each of a float's bit patterns."""
        magnitude = self.magnitude(bits)
        first_nan = self.infinity_bits + 1 if self.has_infinity else self.largest_bits + 1
        # The classes follow each other in order of magnitude.
        classes = np.zeros(magnitude.shape, np.int8)
        for start in (1, 1 << (self.precision - 1), self.largest_bits + 1, first_nan):
            classes += magnitude >= start
        return classes

    def to_bits(self, values: Array) -> Array:
        return np.ascontiguousarray(values, self.numpy).view(self.unsigned)

    def widen(self, bits: ArrayLike) -> Array:
        """The float64 values of bit patterns, exactly."""
        with np.errstate(invalid="ignore"):
            return np.asarray(bits, self.unsigned).view(self.numpy).astype(np.float64)

    def differ(self, one: Array, other: Array) -> Array:
        """Where two arrays of bit patterns are unlike. All NaNs count as one value."""
        unlike = np.asarray(one != other)
        if not unlike.any():
            return unlike
        return np.asarray(unlike & ~(np.isnan(self.widen(one)) & np.isnan(self.widen(other))))

    def round(self, values: ArrayLike) -> Array:
        """The bit patterns nearest to float64 values, ties to even, by the overflow rule.

        An infinity is kept if the format has one, since it needs no rounding.
        """
        wide = np.asarray(values, np.float64)
        with np.errstate(all="ignore"):
            if not self.is_float:
                wide = np.clip(np.rint(wide), -self.sign_bit, self.largest)
            elif self.saturates:
                stays = np.isinf(wide) & self.has_infinity
                wide = np.where(stays, wide, np.clip(wide, -self.largest, self.largest))
            if self.is_float and self.bits < 32:
                # A cast to bfloat16 goes through float32, and would round twice.
                step = np.maximum(np.frexp(wide)[1] - self.precision, self.least_exponent)
                wide = np.ldexp(np.rint(np.ldexp(wide, -step)), step)
            return np.asarray(wide).astype(self.numpy).view(self.unsigned)

    def ordinal(self, bits: ArrayLike) -> Array:
        wide = np.asarray(bits, self.unsigned).astype(np.uint64)
        sign = np.uint64(self.sign_bit)
        if not self.is_float:
            return wide ^ sign
        return wide ^ np.where(wide >= sign, np.uint64(2 * self.sign_bit - 1), sign)

    def from_ordinal(self, ordinals: ArrayLike) -> Array:
        wide = np.asarray(ordinals, np.uint64)
        sign = np.uint64(self.sign_bit)
        if not self.is_float:
            return (wide ^ sign).astype(self.unsigned)
        flip = np.where(wide >= sign, sign, np.uint64(2 * self.sign_bit - 1))
        return (wide ^ flip).astype(self.unsigned)

    def binade(self, bits: Array) -> Array:
        """The sign and exponent fields of a float; the sign and length of an integer."""
        if self.is_float:
            return (bits >> (self.precision - 1)).astype(np.int64)
        values = self.widen(bits)
        length = np.frexp(np.where(values < 0, -1 - values, values))[1]
        return np.asarray(length + self.bits * (values < 0), np.int64)


F16 = Dtype("f16", 16, 11, "__half", "float16")
BF16 = Dtype("bf16", 16, 8, "__nv_bfloat16", "bfloat16")
F32 = Dtype("f32", 32, 24, "float", "float32")
F64 = Dtype("f64", 64, 53, "double", "float64")
I32 = Dtype("i32", 32, 0, "int", "int32", has_infinity=False, has_nan=False, saturates=True)
I8 = Dtype("i8", 8, 0, "signed char", "int8", has_infinity=False, has_nan=False, saturates=True)
# NVIDIA's conversions to fp8 saturate.
E4M3 = Dtype("e4m3", 8, 4, "__nv_fp8_e4m3", "float8_e4m3fn", has_infinity=False, saturates=True)
E5M2 = Dtype("e5m2", 8, 3, "__nv_fp8_e5m2", "float8_e5m2", saturates=True)

DTYPES = {dtype.name: dtype for dtype in (F16, BF16, F32, F64, E4M3, E5M2, I8, I32)}
# Those that C++ has arithmetic for.
ARITHMETIC_FLOATS = (F16, BF16, F32, F64)

_SPELLINGS = {
    spelling: dtype
    for dtype in DTYPES.values()
    for spelling in (dtype.name, dtype.numpy_name, dtype.cuda, dtype.cuda.lstrip("_"))
} | {"fp16": F16, "fp32": F32, "fp64": F64, "single": F32, "int32_t": I32, "int8_t": I8}


def find_dtype(spelling: str) -> Dtype | None:
    """The dtype that has this name here, in NumPy or in CUDA."""
    return _SPELLINGS.get(spelling.strip().lower().rpartition(".")[2])
