#pragma once
// NVRTC declares malloc and free itself.
