#include "launch/DeviceLinks.h"

#include <gtest/gtest.h>

using namespace cuint;

TEST(DeviceLinks, AKernelNeedsAllThatItReaches) {
  DeviceLinks Links;
  Links.add({"kernel", "first second"});
  Links.add({"first", "second first"});
  EXPECT_NE(Links.obstacleFor("kernel").find("'second', whose file"),
            std::string::npos);
  Links.add({"second", ""});
  EXPECT_EQ(Links.obstacleFor("kernel"), "");
  Links.add({"second", nullptr});
  EXPECT_NE(Links.obstacleFor("kernel").find("may wait"), std::string::npos);
}
