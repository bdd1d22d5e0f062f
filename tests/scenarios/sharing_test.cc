// Blocks that another process opens. A second allocator on the same device stands for it.
#include <unistd.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "allocator/pages/sharing/page_socket.h"
#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

class SharedBlocks : public Scenario {
 protected:
  // The address in `other` of the byte at `address`, or null after a failure.
  static Address Open(World& w, Allocator& other, Address address) {
    const Result<SharedBlock> shared = w.allocator().Export(address);
    TARN_EXPECT_OK(shared);
    const Result<Address> start = shared.ok() ? other.Import(*shared) : Address();
    TARN_EXPECT_OK(start);
    return start.ok() ? *start : Address();
  }

  static void ExpectSameBytes(World& w, Address opened, Range block) {
    for (Bytes offset; offset < block.size; offset += std::min(MiB(1), block.size - Bytes(1))) {
      EXPECT_TRUE(
          w.sim().ShareBytes({opened + offset, Bytes(1)}, {block.start + offset, Bytes(1)}));
    }
    EXPECT_TRUE(w.sim().IsAccessible({opened, block.size}));
  }

  static std::string Why(const Status& status) { return std::string(status.message()); }
};
TARN_RUN_AT_EACH_PACE(SharedBlocks);

TEST_P(SharedBlocks, AnotherProcessSeesExactlyTheSharedBytes) {
  for (const Options& options :
       {Options{.backing = Backing::kPlain}, Options{}, Options{.debug = DebugMode::kOn}}) {
    World& w = Start({}, options);
    w.Allocate(MiB(1), kHost);
    const Range blocks[] = {w.Allocate(KiB(4), kHost), w.Allocate(KiB(4), kHost),
                            w.Allocate(MiB(21), NewStream())};
    Allocator other(w.sim(), {});
    for (const Range block : blocks) {
      const Range inside{block.start + Bytes(100), block.size - Bytes(100)};
      const Address opened = Open(w, other, inside.start);
      ExpectSameBytes(w, opened, inside);
      TARN_EXPECT_OK(other.CloseImport(opened));
      EXPECT_EQ(other.CloseImport(opened).code(), Code::kInvalidValue);
    }
  }
}

TEST_P(SharedBlocks, ABlockOfMovedPagesIsSharedWhole) {
  World& w = Start({}, {.limit = MiB(64)});
  const StreamHandle s = NewStream();
  std::vector<Range> blocks;
  while (blocks.size() < 16) blocks.push_back(w.Allocate(MiB(4), s));
  for (size_t i = 0; i < blocks.size(); i += 2) w.Free(blocks[i], s);
  const Range block = w.Allocate(MiB(24), s);
  ASSERT_GT(w.Stats().calls.pages.moved, 0U);

  Allocator other(w.sim(), {});
  const Address opened = Open(w, other, block.start);
  ExpectSameBytes(w, opened, block);
  TARN_EXPECT_OK(other.CloseImport(opened));
}

TEST_P(SharedBlocks, ClosingWaitsForWorkOnTheOpenedPages) {
  World& w = Start();
  const StreamHandle s = NewStream();
  const Range block = w.Allocate(MiB(3), kHost);
  Allocator other(w.sim(), {});
  const Address opened = Open(w, other, block.start);
  w.Hold(s);
  w.sim().Use({opened, block.size}, s);
  GoOnWait();

  other.WillCapture();
  EXPECT_EQ(other.CloseImport(opened).code(), Code::kCaptureUnsupported);
  TARN_EXPECT_OK(other.DidCapture());
  TARN_EXPECT_OK(other.CloseImport(opened));
  EXPECT_TRUE(Waited());
  w.Check();
}

TEST_P(SharedBlocks, SmallBlocksInOnePageAreMappedOnceUntilTheLastIsClosed) {
  World& w = Start();
  std::vector<Range> blocks;
  while (blocks.size() < 600) blocks.push_back(w.Allocate(KiB(1), kHost));
  const size_t mappings = w.sim().Resources().mappings;
  Allocator other(w.sim(), {});
  std::vector<Address> opened;
  opened.reserve(blocks.size());
  for (const Range block : blocks) opened.push_back(Open(w, other, block.start));
  EXPECT_EQ(w.sim().calls().Count(DriverCall::kImportPage), 1U);
  for (size_t i = 0; i < blocks.size(); ++i) {
    ExpectSameBytes(w, opened[i], blocks[i]);
    TARN_EXPECT_OK(other.CloseImport(opened[i]));
  }
  EXPECT_EQ(w.sim().Resources().mappings, mappings);
}

TEST_P(SharedBlocks, AnAddressThatHasAnotherPageIsNotTakenForTheOneStillOpen) {
  World& w = Start();
  // The world's own allocator would be blamed for the page that outlives its trim.
  Allocator owner(w.sim(), {});
  Allocator other(w.sim(), {});
  std::vector<Address> homes;
  std::vector<Address> opened;
  for (int round = 0; round < 2; ++round) {
    const Result<Address> block = owner.Allocate(MiB(1));
    TARN_ASSERT_OK(block);
    const Result<SharedBlock> shared = owner.Export(*block);
    TARN_ASSERT_OK(shared);
    const Result<Address> here = other.Import(*shared);
    TARN_ASSERT_OK(here);
    ExpectSameBytes(w, *here, {*block, MiB(1)});
    homes.push_back(*block);
    opened.push_back(*here);
    TARN_ASSERT_OK(owner.Free(*block));
    TARN_ASSERT_OK(owner.TrimTo(Bytes()));
  }
  EXPECT_EQ(homes[0], homes[1]);
  for (const Address each : opened) TARN_EXPECT_OK(other.CloseImport(each));
}

TEST_P(SharedBlocks, APeerOfTheOpeningDeviceUsesThemAndClosingWaitsForIt) {
  constexpr DeviceId kPeer{1};
  World& w = Start({.devices = 2});
  const Range blocks[] = {w.Allocate(MiB(3), kHost), w.Allocate(MiB(40), kHost)};
  Allocator other(w.sim(), {});
  const Range earlier{Open(w, other, blocks[0].start), blocks[0].size};
  EXPECT_FALSE(w.sim().IsAccessible(earlier, kPeer));
  TARN_ASSERT_OK(other.EnableAccess(nullptr, kPeer));
  const Range later{Open(w, other, blocks[1].start), blocks[1].size};
  ASSERT_TRUE(w.sim().IsAccessible(earlier, kPeer));
  ASSERT_TRUE(w.sim().IsAccessible(later, kPeer));

  w.sim().SetDevice(kPeer);
  const StreamHandle s = NewStream();
  w.Hold(s);
  w.sim().Use(later, s);
  w.sim().SetDevice({});
  GoOnWait();
  TARN_EXPECT_OK(other.CloseImport(later.start));
  EXPECT_TRUE(Waited());
  TARN_EXPECT_OK(other.CloseImport(earlier.start));
  w.Check();
}

TEST_P(SharedBlocks, AStaleHandleIsRefusedWithItsCause) {
  World& w = Start();
  Allocator other(w.sim(), {});
  const Range block = w.Allocate(MiB(1), kHost);
  const Result<SharedBlock> freed = w.allocator().Export(block.start);
  const Result<SharedBlock> live = w.allocator().Export(w.Allocate(MiB(1), kHost).start);
  TARN_ASSERT_OK(freed);
  TARN_ASSERT_OK(live);
  w.Free(block, kHost);
  EXPECT_EQ(Why(other.Import(*freed).status()), "the shared block has been freed");
  w.allocator().StopSharing();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "has ended", Why(other.Import(*live).status()));
}

TEST_P(SharedBlocks, AnOpeningThatFailsAtAnyCallLeavesNothing) {
  World& w = Start();
  Allocator other(w.sim(), {});
  const Result<SharedBlock> shared = w.allocator().Export(w.Allocate(MiB(9), kHost).start);
  TARN_ASSERT_OK(shared);
  const size_t mappings = w.sim().Resources().mappings;
  for (const DriverCall call : {DriverCall::kExportPage, DriverCall::kImportPage, DriverCall::kMap,
                                DriverCall::kReserveAddresses, DriverCall::kGrantAccess}) {
    w.sim().calls().FailNth(1, Code::kUnknown, call);
    EXPECT_EQ(other.Import(*shared).status().code(), Code::kUnknown);
    EXPECT_EQ(w.sim().Resources().mappings, mappings);
  }
}

TEST_P(SharedBlocks, ADeviceThatCannotSharePagesNamesTheOptionToSet) {
  World& w = Start({.can_share_pages = false});
  const Result<SharedBlock> shared = w.allocator().Export(w.Allocate(MiB(1), kHost).start);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "backing=plain", Why(shared.status()));
}

TEST(PageSockets, AListenerServesOnlyItsOwnUser) {
  std::random_device random;
  const ServerId id{std::uniform_int_distribution<uint64_t>()(random)};
  const Result<PageSocket> listener = PageSocket::Listen(id);
  TARN_ASSERT_OK(listener);
  for (const bool is_own : {false, true}) {
    const Result<PageSocket> client = PageSocket::Connect(id);
    TARN_ASSERT_OK(client);
    const std::optional<PageSocket> accepted = listener->Accept(geteuid() + (is_own ? 0 : 1));
    EXPECT_EQ(accepted.has_value(), is_own);
    EXPECT_EQ(client->Send({}, Descriptor()), is_own);
  }
}

}  // namespace
}  // namespace tarn::test_support
