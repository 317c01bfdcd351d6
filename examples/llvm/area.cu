extern "C" __global__ void area(int n, const int *a, const int *b, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int x = a[i], y = b[i];
  int width = x < y ? x : y, length = x < y ? y : x;
  out[i] = width * length;
}
