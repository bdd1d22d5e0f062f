// Makes a trace's calls on an allocator.
#ifndef TARN_TOOLS_REPLAY_REPLAYER_H_
#define TARN_TOOLS_REPLAY_REPLAYER_H_

#include <deque>
#include <functional>
#include <vector>

#include "allocator/base/status.h"
#include "allocator/base/units.h"
#include "allocator/driver/driver.h"
#include "allocator/pool/allocator.h"
#include "allocator/pool/options.h"
#include "allocator/profile/stats.h"
#include "tools/trace/event_reader.h"

namespace tarn::replay {

// Each of the trace's streams, its default one too, becomes a non-blocking stream.
class Replayer {
 public:
  // Stands for the program's kernels. It is called after each allocation and before each free.
  using QueueWork = std::function<void(StreamHandle)>;

  Replayer(Driver& driver, const Options& options, QueueWork queue_work = {});

  // An allocation that finds no memory fails with kOutOfMemory. The replay may go on, and the
  // block's free then does nothing.
  Status Apply(const trace::Event& event);

  // As requested, and exact however many streams there are.
  Bytes live() const { return live_; }
  Bytes peak_live() const { return peak_live_; }

  Result<PoolStats> Stats() { return allocator_.Stats(); }
  // By Event::stream.
  std::vector<StreamStats> StatsByStream();

 private:
  class Stream {
   public:
    explicit Stream(Driver& driver) : driver_(driver) {}
    ~Stream();
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;

    Status Create();

    StreamHandle handle{};
    StreamId id{};
    // Counted here, since a pool forgets the counters of streams that have long been idle.
    StreamCounters counters;

   private:
    Driver& driver_;
  };

  struct Block {
    Address address;  // Null unless live.
    Stream* stream = nullptr;
  };

  Status Allocate(Block& block, Bytes size, Stream& stream);
  Status Free(Block& block, Bytes size, Stream& stream);

  Driver& driver_;
  QueueWork queue_work_;
  std::deque<Stream> streams_;
  Allocator allocator_;
  std::vector<Block> blocks_;  // By slot.
  Bytes live_;
  Bytes peak_live_;
};

}  // namespace tarn::replay

#endif  // TARN_TOOLS_REPLAY_REPLAYER_H_
