#pragma once
// NVRTC defines assert itself.
