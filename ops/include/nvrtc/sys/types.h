#pragma once
// The short names that glibc adds, and that kernels written for nvcc take for granted.

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;
