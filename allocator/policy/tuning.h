// Every constant that trades time against memory. None can make bytes available early.
#ifndef TARN_ALLOCATOR_POLICY_TUNING_H_
#define TARN_ALLOCATOR_POLICY_TUNING_H_

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "allocator/base/units.h"

namespace tarn {

struct Tuning {
  using Milliseconds = std::chrono::milliseconds;

  // Searches.

  // While there is room, a miss looks at no more free blocks of a stream than this.
  size_t blocks_per_search = 256;
  // Past this many streams, idle shards go to new ones, since Tarn is not told when a stream is
  // destroyed. A miss then looks at only a part of them, in turns.
  size_t few_streams = 256;
  size_t streams_per_turn = 32;
  // A cache with fewer live blocks than this for each shelved one empties its shelf.
  size_t live_per_shelved = 4;
  // Plain allocations are released only whole, so a larger one serves no request under a quarter
  // of its size.
  Bytes largest_freely_split = MiB(32);

  // Pages. One costs about 45 microseconds whatever its size, which asks for large pages. But only
  // a wholly free page can move or be released, so each hole strands about one.

  // A page is this part of its stream's memory, or of its request if that is more, so that a hole
  // strands little and a large block is quick to move.
  uint64_t pages_per_cache = 64;
  uint64_t pages_per_request = 4;
  // But it is no more than this part of its stream's memory, or this part of all the pool's room.
  uint64_t least_pages_per_cache = 16;
  uint64_t least_pages_per_room = 512;
  Bytes largest_page = MiB(64);
  // Stranded bytes matter most once over half of the room is taken.
  Bytes largest_late_page = MiB(16);
  // Asking the driver for its free bytes takes as long as creating a page. So while there is
  // plenty, an estimate serves for this many growths.
  uint64_t growths_per_reading = 16;

  // Moves. Mapping a page again costs about 35 microseconds.

  // The pool grows freely to this part above its demand, and past that tries to move pages.
  uint64_t slack_divisor = 64;
  // A move has to save this part of the pool.
  uint64_t least_saving_divisor = 200;
  // While there is room, moves are paid for with credit, which pages and allocations earn.
  uint64_t moves_per_new_page = 8;
  uint64_t allocations_per_move = 500;
  uint64_t most_move_credit = 4096;
  // Of those that hold no block. Each is tried on a miss, at about 20 ns.
  size_t most_views = 128;

  // Passing memory between streams.

  // A smaller request takes this much of the settled memory, for the next ones too.
  Bytes least_taken = KiB(512);
  // Streams that keep taking all the free memory from each other miss on every call. So after a
  // first burst, a stream takes more than it needs only once in this many allocations.
  uint64_t allocations_per_large_take = 32;
  uint64_t large_takes_in_burst = 32;
  // And one that has allocated between several looks by others keeps its free bytes if they are
  // within this much and this part of its live ones, until it has been silent for many looks.
  Bytes kept_by_active_stream = MiB(2);
  uint64_t kept_divisor = 2;
  uint32_t looks_until_active = 8;
  uint32_t looks_until_silent = 64;
  // The pool is contended while this part of it waits for other streams' work. If the device is the
  // cause, and not a missing fence, that holds for several collections: the first stream to start
  // after a pause would otherwise touch all that is settled, just before the others need it.
  uint64_t contended_divisor = 16;
  unsigned contended_collections = 16;
  // A stream then makes a request of this size out of its own free pages, if it has half of it.
  // That has to spare this much settled memory for each page moved, and leave this much credit for
  // moves that stop growth.
  Bytes least_gathered = MiB(16);
  Bytes least_spared_by_page = MiB(24);
  uint64_t move_credit_kept = 128;

  // Fences. One costs more than the rest of a free.

  // All streams together leave this part of the pool unfenced.
  uint64_t unfenced_divisor = 256;
  // After another stream has looked for memory, a stream heeds that bound for this many frees. If
  // they were too few, it is four times as many next time, up to the second figure.
  uint32_t first_fenced_run = 1 << 12;
  uint32_t longest_fenced_run = 1 << 18;
  // A stream that is made for one request may end after any free, with its results still live, and
  // one unfenced byte would keep its shard from every later stream. So it fences its first frees.
  uint16_t frees_while_young = 256;
  // A stream that holds more than at so many rests is at work, and records one fence in so many.
  // With none, what it frees would wait for its next rest.
  uint16_t rests_until_trusted = 8;
  uint16_t fences_skipped_at_work = 16;

  // Shortages.

  // A wait on the host can be interrupted and explained, and one on the device cannot. So streams
  // wait there only once this many of a pool's requests have waited and then been served.
  uint64_t host_waits_before_device_waits = 4;
  // A stream waits for no other that has less than this part of its request.
  uint64_t least_awaited_divisor = 8;
  // One that may need this part of all the free memory overlaps little with others in any case. It
  // takes everything, so that its blocks lie alike each time and need no new page moves.
  uint64_t takes_all_divisor = 3;
  // It spares streams with less than this part of the pool, whose small requests then run beside
  // it.
  uint64_t spared_stream_divisor = 16;
  // How long streams that were asked for a fence get, before their whole context is fenced.
  Milliseconds fence_grace{1};
  // The driver tells of a destroyed graph from a thread of its own, a little after its last launch
  // has finished. A trim allows less for that than a call that would otherwise fail.
  Milliseconds graph_grace{50};
  Milliseconds graph_grace_in_trim{2};
  // How long other streams may go on reusing their free blocks while a request waits.
  Milliseconds patience{100};
  // Other threads may keep bytes in flight for ever without making room. So a request that is out
  // of patience gives up once the device has finished all that was in flight this many times.
  int most_rounds = 100;
  // A wait this long looks like a hang, so it is explained.
  std::chrono::seconds long_wait{10};

  // Bounds on free memory.

  // A host that runs ahead of the device would otherwise fill it with deferred frees. They may come
  // to this much, or this part of the pool.
  Bytes always_deferred = MiB(64);
  uint64_t deferred_divisor = 4;
  // Blocks that are never split serve only their own sizes. A pool of them keeps this much, beyond
  // twice its peak.
  Bytes always_kept_whole = MiB(256);

  // The host's memory.

  // Pauses and overflow leave this part of what is available to the rest of the program.
  uint64_t host_spare_divisor = 16;
  // A job that overflows has a full device, where the driver could no longer load a kernel or make
  // a library's handle. So a pool with overflow leaves this part of the device free.
  uint64_t overflow_headroom_divisor = 256;
  // Host memory takes about 0.2 s a GiB to get again, so overflow stays for the steps that follow.
  std::chrono::seconds overflow_idle{10};

  // Pausing.

  // The device copies into one host buffer while the next is being pinned.
  Bytes host_buffer = MiB(256);
  // While this last part of a copy is on its way, the pages before it are released.
  uint64_t copy_tail_divisor = 4;
  // A resume starts to copy as soon as it has made this many pages.
  size_t pages_per_copy = 16;
  // The driver keeps some of the memory that it reports free, so a resume clears this much more.
  Bytes resume_margin = MiB(64);
  // A page costs the same whatever its size, so those inside one block come back as larger ones.
  // A smaller block may later pin such a page, so it is at most this part of the pool.
  uint64_t joined_page_divisor = 64;

  // Tensors.

  // Finding a call site costs as much as the rest of a hit. So small tensors get none while they
  // hold under this part of all tensors' bytes.
  int64_t untraced_divisor = 100;
};

inline constexpr Tuning kTuning;

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_TUNING_H_
