"""An ordinary PyOpenCL program, which prints digests of its results: PROGRAM buffers|image."""

import hashlib
import sys

import numpy
import pyopencl
import pyopencl.array

SIDE = 16
SOURCE = """
__kernel void sample(read_only image2d_t image, sampler_t sampler, __global float4* out) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  out[at.y * get_global_size(0) + at.x] = read_imagef(image, sampler, at);
}
"""


def show(what: str, data: bytes) -> None:
    print(what, hashlib.sha256(data).hexdigest()[:16])


def use_buffers(queue: pyopencl.CommandQueue) -> None:
    random = numpy.random.default_rng(1)
    a, b = (pyopencl.array.to_device(queue, random.random(4096, numpy.float32)) for _ in range(2))
    show("copy", a.copy().get().tobytes())
    show("zeros", pyopencl.array.zeros(queue, 1000, numpy.int32).get().tobytes())
    show("2a + b", (2 * a + b).get().tobytes())


def use_image(queue: pyopencl.CommandQueue) -> None:
    context, flags = queue.context, pyopencl.mem_flags
    pixels = numpy.random.default_rng(1).random((SIDE, SIDE, 4), numpy.float32)
    layout = pyopencl.ImageFormat(pyopencl.channel_order.RGBA, pyopencl.channel_type.FLOAT)
    image = pyopencl.create_image(context, flags.READ_ONLY, layout, shape=(SIDE, SIDE))
    pyopencl.enqueue_copy(queue, image, pixels, origin=(0, 0), region=(SIDE, SIDE))
    pyopencl.enqueue_fill_image(queue, image, numpy.ones(4, numpy.float32), (0, 0), (4, 4))
    sampler = pyopencl.Sampler(
        context, False, pyopencl.addressing_mode.CLAMP, pyopencl.filter_mode.NEAREST
    )
    out = pyopencl.Buffer(context, flags.READ_WRITE | flags.COPY_HOST_PTR, hostbuf=pixels)
    program = pyopencl.Program(context, SOURCE).build("-cl-std=CL2.0")
    program.sample(queue, (SIDE, SIDE), None, image, sampler, out)
    pyopencl.enqueue_copy(queue, pixels, out)
    show("sampled", pixels.tobytes())


if __name__ == "__main__":
    devices = pyopencl.get_platforms()[0].get_devices()
    print(*(device.name for device in devices))
    use = {"buffers": use_buffers, "image": use_image}[sys.argv[1]]
    use(pyopencl.CommandQueue(pyopencl.Context(devices)))
