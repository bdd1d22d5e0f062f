// The contract for address ranges, and for the pages that are mapped into them.
#include "tests/driver/contract.h"

namespace tarn {
namespace {

TEST_F(DriverContract, ReservesFarMoreAddressesThanTheDeviceHasMemory) {
  const Range first = Reserve(GiB(32 << 10));
  const Range second = Reserve(unit());
  EXPECT_EQ(first.start.value() % unit().count(), 0U);
  EXPECT_FALSE(first.Overlaps(second));
}

TEST_F(DriverContract, RefusesPagesOfBadSizes) {
  PageHandle page{};
  EXPECT_EQ(driver().CreatePage(kDevice, unit() / 2, page), Code::kInvalidValue);
  EXPECT_EQ(driver().CreatePage(kDevice, Bytes(), page), Code::kInvalidValue);
  EXPECT_EQ(driver().CreatePage(kDevice, RoundUp(info().capacity * 2, unit()), page),
            Code::kOutOfMemory);
  EXPECT_EQ(page, PageHandle{});
}

TEST_F(DriverContract, AHostPageWorksAtTwoAddressesAndIsNotExported) {
  const Range all = Reserve(unit() * 2);
  const Range first{all.start, unit()};
  const Range second{first.end(), unit()};
  PageHandle page{};
  TARN_ASSERT_OK(driver().CreateHostPage(kDevice, unit(), page));
  for (const Range alias : {first, second}) MapForUse(alias, page);
  TARN_EXPECT_OK(driver().GrantHostAccess(all));
  TARN_EXPECT_OK(driver().ReleasePage(page));
  for (const Range alias : {first, second}) EXPECT_TRUE(rig().IsAccessible(alias));
  EXPECT_TRUE(rig().AreSameBytes(first, second));
  Range mapping;
  Descriptor exported;
  EXPECT_NE(driver().ExportPage(first.start, mapping, exported), Code::kOk);
}

TEST_F(DriverContract, APageMapsWholeOrNotAtAll) {
  const Range whole = Reserve(unit() * 2);
  const Range half{whole.start, unit()};
  const PageHandle page = NewPage(whole.size);
  EXPECT_NE(driver().Map(half, page), Code::kOk);
  MapForUse(whole, page);
  EXPECT_NE(driver().Unmap(half), Code::kOk);
  EXPECT_NE(driver().Map(half, NewPage(unit())), Code::kOk) << "Mapped over another page";
  EXPECT_TRUE(rig().IsAccessible(whole));
}

TEST_F(DriverContract, AccessIsGrantedToEachMappingAndAdjacentOnesGoTogether) {
  const Range all = Reserve(unit() * 3);
  const Range small{all.start, unit()};
  const Range large{small.end(), unit() * 2};
  const PageHandle small_page = NewPage(small.size);
  TARN_ASSERT_OK(driver().Map(small, small_page));
  TARN_ASSERT_OK(driver().Map(large, NewPage(large.size)));
  EXPECT_FALSE(rig().IsAccessible(small));
  TARN_EXPECT_OK(driver().GrantAccess(all, kDevice));
  EXPECT_TRUE(rig().IsAccessible(all));

  TARN_ASSERT_OK(driver().Unmap(all));
  EXPECT_FALSE(rig().IsAccessible(large));
  TARN_ASSERT_OK(driver().Map(small, small_page));
  EXPECT_FALSE(rig().IsAccessible(small));
  TARN_EXPECT_OK(driver().Unmap(small));
}

TEST_F(DriverContract, OnePageWorksAtManyAddressesUnderQueuedWork) {
  constexpr int kAddresses = 100;
  const StreamHandle stream = NewStream();
  const Range all = Reserve(unit() * kAddresses);
  const PageHandle page = NewPage(unit());
  rig().Hold(stream);
  for (int i = 0; i < kAddresses; ++i) {
    const Range alias{all.start + unit() * i, unit()};
    MapForUse(alias, page);
    rig().Use(alias, stream);
  }
  rig().Go();
  TARN_ASSERT_OK(driver().SynchronizeStream(stream));
  EXPECT_TRUE(rig().AreSameBytes({all.start, unit()}, {all.end() - unit(), unit()}));
  EXPECT_FALSE(rig().AreSameBytes({all.start, unit()}, NewMemory(1)));
}

TEST_F(DriverContract, PageCallsDoNotWaitForQueuedWork) {
  const StreamHandle stream = NewStream();
  rig().Hold(stream);
  const EventHandle stalled = RecordOn(stream);

  Range range{.size = unit()};
  PageHandle page{};
  TARN_ASSERT_OK(driver().ReserveAddresses(range.size, range.start));
  TARN_ASSERT_OK(driver().CreatePage(kDevice, range.size, page));
  TARN_EXPECT_OK(driver().Map(range, page));
  TARN_EXPECT_OK(driver().GrantAccess(range, kDevice));
  TARN_EXPECT_OK(driver().Unmap(range));
  TARN_EXPECT_OK(driver().ReleasePage(page));
  TARN_EXPECT_OK(driver().ReleaseAddresses(range));
  EXPECT_EQ(driver().QueryEvent(stalled), Code::kNotReady);
}

TEST_F(DriverContract, MemoryReturnsOnceAPageIsBothReleasedAndUnmapped) {
  // Half the page is the margin for what the driver and other processes take meanwhile.
  const Range range = Reserve(MiB(512));
  Bytes before;
  const auto taken = [&] {
    Bytes free;
    TARN_EXPECT_OK(driver().FreeMemory(context(), free));
    return Excess(before, free);
  };
  TARN_ASSERT_OK(driver().FreeMemory(context(), before));
  PageHandle page{};
  TARN_ASSERT_OK(driver().CreatePage(kDevice, range.size, page));
  EXPECT_GT(taken(), range.size / 2);
  TARN_ASSERT_OK(driver().Map(range, page));
  TARN_ASSERT_OK(driver().GrantAccess(range, kDevice));
  TARN_ASSERT_OK(driver().ReleasePage(page));
  EXPECT_GT(taken(), range.size / 2);
  EXPECT_TRUE(rig().IsAccessible(range));
  TARN_ASSERT_OK(driver().Unmap(range));
  EXPECT_LT(taken(), range.size / 2);
}

TEST_F(DriverContract, ExportsTheWholePageAroundAnAddressForUseAtAnother) {
  ASSERT_TRUE(info().can_share_pages);
  const Range memory = NewMemory(3);
  const Range middle{memory.start + unit(), unit()};
  Range mapping;
  Descriptor exported;
  TARN_ASSERT_OK(driver().ExportPage(middle.start + KiB(4), mapping, exported));
  EXPECT_EQ(mapping.start, middle.start);
  EXPECT_EQ(mapping.size, middle.size);

  PageHandle imported{};
  TARN_ASSERT_OK(driver().ImportPage(exported, imported));
  exported = Descriptor();
  const Range alias = Reserve(unit());
  MapForUse(alias, imported);
  TARN_EXPECT_OK(driver().ReleasePage(imported));
  EXPECT_TRUE(rig().AreSameBytes(alias, middle));
  EXPECT_FALSE(rig().AreSameBytes(alias, {memory.start, unit()}));
}

TEST_F(DriverContract, AnotherPageAtTheSameAddressHasAnotherId) {
  const Range range = Reserve(unit());
  const auto map_and_identify = [&] {
    PageHandle page{};
    TARN_EXPECT_OK(driver().CreatePage(kDevice, range.size, page));
    TARN_EXPECT_OK(driver().Map(range, page));
    TARN_EXPECT_OK(driver().GrantAccess(range, kDevice));
    Range mapping;
    uint64_t id = 0;
    uint64_t inside = 0;
    TARN_EXPECT_OK(driver().IdentifyMapping(range.start, mapping, id));
    TARN_EXPECT_OK(driver().IdentifyMapping(range.start + KiB(4), mapping, inside));
    EXPECT_TRUE(mapping == range);
    EXPECT_EQ(inside, id);
    TARN_EXPECT_OK(driver().Unmap(range));
    TARN_EXPECT_OK(driver().ReleasePage(page));
    return id;
  };
  const uint64_t first = map_and_identify();
  EXPECT_NE(map_and_identify(), first);
}

TEST_F(DriverContract, AnAddressWithNoPageCannotBeExported) {
  Range mapping;
  Descriptor exported;
  EXPECT_NE(driver().ExportPage(Reserve(unit()).start, mapping, exported), Code::kOk);
}

}  // namespace
}  // namespace tarn
