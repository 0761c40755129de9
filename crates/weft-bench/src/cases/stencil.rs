//! Kernels that read each element's neighbours.

use super::{clamped, grid};
use crate::job::Job;
use weft_cl::{Range, Result};

benchmarks!("stencil.cl", in_mean: true, fir, jacobi_2d, blur_clamped, blur_tiled, sobel, life, heat_3d);

const W: usize = 1920;
const H: usize = 1088;

fn fir(job: &Job) -> Result<()> {
    let (n, count) = (1 << 20, 32);
    let (signal, taps) = (job.floats(n + count - 1), job.floats(count));
    let sums = signal.windows(count).map(|run| run.iter().zip(&taps).map(|(a, b)| a * b).sum());
    let out = job.near::<f32>(sums.collect(), 1e-5)?;
    let (signal, taps) = (job.input(&signal)?, job.input(&taps)?);
    job.launch("fir", &[&out, &signal, &taps, &(count as i32)], Range::new([n]))
}

fn on_edge(x: usize, y: usize, width: usize, height: usize) -> bool {
    x == 0 || y == 0 || x == width - 1 || y == height - 1
}

fn jacobi_2d(job: &Job) -> Result<()> {
    let n = 1500;
    let v = job.floats(n * n);
    let expected = grid(n, n, |x, y| match y * n + x {
        i if on_edge(x, y, n, n) => v[i],
        i => 0.25 * (v[i - 1] + v[i + 1] + v[i - n] + v[i + n]),
    });
    let (out, size) = (job.near(expected, 1e-5)?, n as i32);
    let range = Range::new([n.next_multiple_of(16); 2]).local([16, 16]);
    job.launch("jacobi_2d", &[&out, &job.input(&v)?, &size, &size], range)
}

fn blur(job: &Job, kernel: &str, range: Range) -> Result<()> {
    let (v, weights) = (job.floats(W * H), job.floats(25));
    let expected = grid(W, H, |x, y| {
        let tap = |k: usize| v[clamped(y, k / 5, 2, H) * W + clamped(x, k % 5, 2, W)];
        (0..25).map(|k| weights[k] * tap(k)).sum::<f32>()
    });
    let (out, v, weights) = (job.near(expected, 1e-5)?, job.input(&v)?, job.input(&weights)?);
    job.launch(kernel, &[&out, &v, &weights, &(W as i32), &(H as i32)], range)
}

fn blur_clamped(job: &Job) -> Result<()> {
    blur(job, "blur_clamped", Range::new([W, H]))
}

fn blur_tiled(job: &Job) -> Result<()> {
    blur(job, "blur_tiled", Range::new([W, H]).local([16, 16]))
}

fn sobel(job: &Job) -> Result<()> {
    let v = job.random(W * H, |rng| rng.u8(..100));
    let expected = grid(W, H, |x, y| {
        if on_edge(x, y, W, H) {
            return 0;
        }
        let smooth = |i: usize, step: usize| {
            i32::from(v[i - step]) + 2 * i32::from(v[i]) + i32::from(v[i + step])
        };
        let i = y * W + x;
        let (gx, gy) = (smooth(i + 1, W) - smooth(i - 1, W), smooth(i + W, 1) - smooth(i - W, 1));
        (gx.abs() + gy.abs()).min(255) as u8
    });
    let (out, v) = (job.exact(expected)?, job.input(&v)?);
    job.launch("sobel", &[&out, &v, &(W as i32), &(H as i32)], Range::new([W, H]))
}

fn life(job: &Job) -> Result<()> {
    const N: usize = 1000;
    let cells = job.random(N * N, |rng| rng.i32(0..2));
    let expected = grid(N, N, |x, y| {
        let around = (0..9).map(|k| cells[(y + k / 3 + N - 1) % N * N + (x + k % 3 + N - 1) % N]);
        i32::from(matches!((cells[y * N + x], around.sum()), (_, 3) | (1, 4)))
    });
    let (out, size) = (job.exact(expected)?, N as i32);
    job.launch("life", &[&out, &job.input(&cells)?, &size, &size], Range::new([N, N]))
}

fn heat_3d(job: &Job) -> Result<()> {
    const N: usize = 160;
    let v = job.floats(N * N * N);
    let expected = (0..v.len()).map(|i| {
        let pair = |stride: usize| {
            let at = i / stride % N;
            let side = |step| v[i - at * stride + clamped(at, step, 1, N) * stride];
            side(0) + side(2)
        };
        v[i] + 0.1 * (pair(1) + pair(N) + pair(N * N) - 6.0 * v[i])
    });
    let out = job.near(expected.collect(), 1e-5)?;
    job.launch("heat_3d", &[&out, &job.input(&v)?, &(N as i32), &0.1_f32], Range::new([N; 3]))
}
