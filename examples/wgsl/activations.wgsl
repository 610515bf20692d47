// WGSL has no expm1, and exp(x) - 1.0 loses every digit of a small x. A series serves there.
fn expm1(x: f32) -> f32 {
    var sum = 1.0;
    for (var k = 9.0; k >= 2.0; k -= 1.0) {
        sum = 1.0 + sum * x / k;
    }
    return select(exp(x) - 1.0, x * sum, abs(x) < 0.5);
}

struct Params {
    count: u32,
    alpha: f32,
}

override WORKGROUP: u32 = 64;

@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

@compute @workgroup_size(WORKGROUP)
fn elu(@builtin(global_invocation_id) id: vec3<u32>) {
    if (id.x < params.count) {
        let x = input[id.x];
        output[id.x] = select(params.alpha * expm1(x), x, x > 0.0);
    }
}
