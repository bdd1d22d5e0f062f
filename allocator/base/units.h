// Sizes, addresses and identities as types that do not convert into each other.
#ifndef TARN_ALLOCATOR_BASE_UNITS_H_
#define TARN_ALLOCATOR_BASE_UNITS_H_

#include <compare>
#include <cstdint>

namespace tarn {

class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(uint64_t count) : count_(count) {}
  static constexpr Bytes Max() { return Bytes(UINT64_MAX); }

  constexpr uint64_t count() const { return count_; }
  constexpr explicit operator bool() const { return count_ != 0; }
  constexpr auto operator<=>(const Bytes&) const = default;

  constexpr Bytes operator+(Bytes other) const { return Bytes(count_ + other.count_); }
  constexpr Bytes operator-(Bytes other) const { return Bytes(count_ - other.count_); }
  constexpr Bytes operator*(uint64_t factor) const { return Bytes(count_ * factor); }
  constexpr Bytes operator/(uint64_t divisor) const { return Bytes(count_ / divisor); }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  constexpr Bytes& operator-=(Bytes other) { return *this = *this - other; }

 private:
  uint64_t count_ = 0;
};

constexpr Bytes KiB(uint64_t count) { return Bytes(count << 10); }
constexpr Bytes MiB(uint64_t count) { return Bytes(count << 20); }
constexpr Bytes GiB(uint64_t count) { return Bytes(count << 30); }

// `unit` is a power of two.
constexpr Bytes RoundDown(Bytes size, Bytes unit) {
  return Bytes(size.count() & ~(unit.count() - 1));
}
constexpr Bytes RoundUp(Bytes size, Bytes unit) { return RoundDown(size + unit - Bytes(1), unit); }

// What is left of `size` after `taken`, or zero.
constexpr Bytes Excess(Bytes size, Bytes taken) { return size > taken ? size - taken : Bytes(); }

// An address in the unified address space. The default is null.
class Address {
 public:
  constexpr Address() = default;
  constexpr explicit Address(uint64_t value) : value_(value) {}
  static Address Of(const void* pointer) { return Address(reinterpret_cast<uint64_t>(pointer)); }

  constexpr uint64_t value() const { return value_; }
  void* pointer() const { return reinterpret_cast<void*>(value_); }
  constexpr explicit operator bool() const { return value_ != 0; }
  constexpr auto operator<=>(const Address&) const = default;

  constexpr Address operator+(Bytes offset) const { return Address(value_ + offset.count()); }
  constexpr Address operator-(Bytes offset) const { return Address(value_ - offset.count()); }
  constexpr Bytes operator-(Address other) const { return Bytes(value_ - other.value_); }

 private:
  uint64_t value_ = 0;
};

// The addresses [start, start + size).
struct Range {
  Address start;
  Bytes size;

  constexpr Address end() const { return start + size; }
  constexpr bool Contains(Address address) const { return start <= address && address < end(); }
  constexpr bool Overlaps(Range other) const { return start < other.end() && other.start < end(); }
  constexpr bool operator==(const Range&) const = default;
};

// A device's ordinal.
enum class DeviceId : int {};

// A stream's identity. Unlike its handle, it is never given to another stream.
enum class StreamId : uint64_t {};

// Stands for the calls that name no stream, such as tarnMalloc.
inline constexpr StreamId kNoStream{UINT64_MAX};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_UNITS_H_
