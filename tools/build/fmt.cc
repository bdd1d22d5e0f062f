// The source of @deps//:fmt. Header-only fmt adds seconds to every file that formats, and the
// prebuilt shared library would become a dependency of libtarn.so.

#include <fmt/format-inl.h>

// The templates that format.h only declares. locale_ref is in fmt::detail in older releases.
namespace fmt {
using namespace detail;

template auto locale_ref::get<std::locale>() const -> std::locale;
template auto detail::decimal_point_impl(locale_ref) -> char;
template auto detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto detail::dragonbox::to_decimal(float) noexcept -> decimal_fp<float>;
template auto detail::dragonbox::to_decimal(double) noexcept -> decimal_fp<double>;

}  // namespace fmt
