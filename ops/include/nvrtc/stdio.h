#pragma once
// NVRTC declares printf itself.
