#pragma once
// NVRTC defines size_t and ptrdiff_t itself.
