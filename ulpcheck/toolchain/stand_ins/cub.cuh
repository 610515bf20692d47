// Stands in for <cub/cub.cuh>, whose parts for the host NVRTC cannot compile. The rest is CUB's own.
#pragma once
#include <cub/version.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
