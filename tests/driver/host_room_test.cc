// The room on the host, read from made-up copies of Linux's files.
#include "allocator/driver/cuda/host_room.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/support/printers.h"

namespace tarn {
namespace {

class HostRoomTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }
  Bytes Room() const { return HostRoom(root_); }

 private:
  const std::string root_ = testing::TempDir() + "host_room" + std::to_string(getpid());
};

TEST_F(HostRoomTest, IsTheLeastOfTheHostAndEveryEnclosingGroup) {
  EXPECT_EQ(Room(), Bytes::Max());
  Write("/proc/meminfo", "MemTotal:  900 kB\nMemAvailable:     100 kB\n");
  Write("/proc/self/cgroup", "0::/outer/inner\n");
  Write("/sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(Room(), KiB(100));
  Write("/sys/fs/cgroup/outer/memory.max", "9000\n");
  Write("/sys/fs/cgroup/outer/memory.current", "8000\n");
  Write("/sys/fs/cgroup/outer/memory.stat", "anon 5000\ninactive_file 2000\nactive_file 500\n");
  EXPECT_EQ(Room(), Bytes(3500));
}

TEST_F(HostRoomTest, AContainerOfTheFirstVersionSeesItsGroupAtTheTop) {
  Write("/proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
  Write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  Write("/sys/fs/cgroup/memory/memory.usage_in_bytes", "9500\n");
  EXPECT_EQ(Room(), Bytes());
  Write("/sys/fs/cgroup/memory/memory.stat", "total_inactive_file 1500\n");
  EXPECT_EQ(Room(), Bytes(1000));
}

}  // namespace
}  // namespace tarn
