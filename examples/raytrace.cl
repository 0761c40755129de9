// A path tracer for spheres on a chequered floor, lit by a sun and the sky.

#define BOUNCES 5
#define FLOOR -1
#define FAR 1e9f

typedef struct {
    float4 shape;    // centre and radius
    float4 surface;  // colour and how much it mirrors
} Sphere;

float next_random(uint *state) {
    *state = *state * 747796405u + 2891336453u;
    uint bits = (*state ^ (*state >> 16)) * 0x45d9f3bu;
    return (bits >> 8) * 0x1p-24f;
}

float3 random_direction(uint *state) {
    float z = 2.0f * next_random(state) - 1.0f;
    float angle = 2.0f * M_PI_F * next_random(state);
    float radius = sqrt(1.0f - z * z);
    return (float3)(radius * cos(angle), radius * sin(angle), z);
}

// The distance to the nearest surface along a ray, or FAR.
float nearest(float3 from, float3 along, constant Sphere *spheres, int count, int *hit) {
    float distance = along.y < 0.0f ? -from.y / along.y : FAR;
    *hit = FLOOR;
    for (int i = 0; i < count; i++) {
        float3 to_centre = spheres[i].shape.xyz - from;
        float radius = spheres[i].shape.w;
        float middle = dot(to_centre, along);
        float square = middle * middle - dot(to_centre, to_centre) + radius * radius;
        if (square > 0.0f) {
            float entry = middle - sqrt(square);
            if (entry > 0.0f && entry < distance) {
                distance = entry;
                *hit = i;
            }
        }
    }
    return distance;
}

float3 trace(float3 from, float3 along, constant Sphere *spheres, int count, uint *state) {
    float3 light = 0.0f, filter = 1.0f;
    for (int bounce = 0; bounce < BOUNCES; bounce++) {
        int hit;
        float distance = nearest(from, along, spheres, count, &hit);
        if (distance >= FAR) {
            float height = sqrt(fmax(along.y, 0.0f));
            return light + filter * mix((float3)(0.8f, 0.75f, 0.7f), (float3)(0.1f, 0.25f, 0.6f), height);
        }

        from += distance * along;
        float3 normal = (float3)(0.0f, 1.0f, 0.0f);
        float4 surface;
        if (hit == FLOOR) {
            int square = convert_int_sat_rtn(from.x) ^ convert_int_sat_rtn(from.z);
            surface = (float4)((float3)(square & 1 ? 0.75f : 0.25f), 0.1f);
        } else {
            normal = normalize(from - spheres[hit].shape.xyz);
            surface = spheres[hit].surface;
        }
        from += 1e-3f * normal;
        filter *= surface.xyz;

        if (next_random(state) < surface.w) {
            along -= 2.0f * dot(along, normal) * normal;
            continue;
        }
        float3 scatter = random_direction(state);
        float3 sun = normalize((float3)(-5.0f, 6.0f, -4.0f) + 0.6f * scatter);
        if (nearest(from, sun, spheres, count, &hit) >= FAR)
            light += filter * (float3)(1.0f, 0.9f, 0.75f) * fmax(dot(normal, sun), 0.0f);
        along = normalize(normal + 0.999f * scatter);
    }
    return light;
}

kernel void render(global uchar4 *pixels, constant Sphere *spheres, int count, int samples) {
    int x = get_global_id(0), width = get_global_size(0);
    int y = get_global_id(1), height = get_global_size(1);
    uint state = (y * width + x) * 2654435761u;
    float3 sum = 0.0f;
    for (int i = 0; i < samples; i++) {
        float right = (x + next_random(&state) - 0.5f * width) / height;
        float up = (0.5f * height - y - next_random(&state)) / height;
        float3 along = normalize((float3)(right, up - 0.22f, 1.6f));
        sum += trace((float3)(0.0f, 1.7f, -6.5f), along, spheres, count, &state);
    }
    float3 colour = 255.0f * sqrt(sum / samples);
    pixels[y * width + x] = convert_uchar4_sat_rte((float4)(colour, 255.0f));
}
