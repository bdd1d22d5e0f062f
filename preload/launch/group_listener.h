// Tells a signal that was sent to a process's whole group from one that was sent to it alone.
#ifndef TARN_PRELOAD_LAUNCH_GROUP_LISTENER_H_
#define TARN_PRELOAD_LAUNCH_GROUP_LISTENER_H_

#include <sys/types.h>

#include <span>

#include "allocator/base/descriptor.h"

namespace tarn::preload {

// Nothing in a signal says whom it was for. So this is an idle child in the same group, which gets
// only the group's signals. Linux signals the youngest member first, so the child has its copy by
// the time that the parent can ask.
class GroupListener {
 public:
  // All signals must be blocked. `own_arguments` is main's argv, which the child wipes so that
  // `pkill -f` does not take it for its parent.
  explicit GroupListener(std::span<char*> own_arguments);
  ~GroupListener();
  GroupListener(const GroupListener&) = delete;
  GroupListener& operator=(const GroupListener&) = delete;

  // Whether it has got the signal since it was last asked about that one. Always false for
  // SIGCONT, of which a second does no harm.
  bool Saw(int signal) const;

 private:
  pid_t pid_;
  Descriptor socket_;
};

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_LAUNCH_GROUP_LISTENER_H_
