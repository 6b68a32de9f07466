#include "programs.h"

#include "blocks/small/branches.h"
#include "links.h"

#define MAX_STEPS 4096
#define HASHES 65536

struct binding *binding_named(const struct revision *revision, const char *instance)
{
    for (size_t i = 0; revision && i < revision->binding_count; i++)
        if (!strcmp(revision->bindings[i].role->instance->name, instance))
            return &revision->bindings[i];
    return NULL;
}

static bool is_gate(const struct step *step)
{
    return step->unit && memory_reads_edges(step->unit->block);
}

/* The pointer is good until the next step is added. */
static struct step *add_step(struct program *program, enum step_kind kind)
{
    program->steps = must(reallocarray(program->steps, program->step_count + 1, sizeof(struct step)));
    struct step *step = &program->steps[program->step_count++];
    *step = (struct step){.kind = kind};
    return step;
}

/* A gate has edges too, and comes before the other steps that do. A process at a link's far end has none. */
static bool compile_edges(struct program *program, json_t *text, struct nf_error *error)
{
    json_t *edges = json_object_get(text, "edges");
    struct step *step = &program->steps[program->step_count - 1];
    if (!edges)
        return true;
    if (!(step->edges = edges_compile(edges, error)))
        return false;
    for (unsigned back = 1; !is_gate(step) && !step->gate && back < program->step_count; back++)
        step->gate = is_gate(step - back) ? back : 0;
    return true;
}

static bool compile_block(struct program *program, json_t *text, struct nf_error *error)
{
    const char *name;
    int unit, needs = 0;
    json_t *labels = NULL, *mask;
    if (!nf_unpack(text, error, "{s:s, s:i, s?i, s?o}", "instance", &name, "block", &unit, "needs", &needs, "labels",
                   &labels))
        return false;
    const struct binding *binding = binding_named(program->revision, name);
    if (!binding)
        return nf_refuse(error, "path %u visits '%.100s', which has no role", program->path, name);
    struct role *role = binding->role;
    if ((unsigned)unit >= role->instance->unit_count || json_array_size(labels) > MAX_LABELS)
        return nf_refuse(error, "'%.100s' has no block %d, or too many labels", name, unit);

    struct step *step = add_step(program, STEP_BLOCK);
    step->needs = (uint16_t)needs;
    step->unit = &role->instance->units[unit];
    step->settings = settings_of(binding, (unsigned)unit);
    step->role = role;
    step->seats = step->unit->store ? seats_of(role, step->unit->store) : NULL;
    step->tally = &role->tallies[unit];
    step->label_count = (unsigned)json_array_size(labels);
    step->labels = step->label_count ? zeroed(step->label_count, sizeof *step->labels) : NULL;
    for (unsigned i = 0; i < step->label_count && (mask = json_array_get(labels, i)); i++)
        step->labels[i] = (uint16_t)json_integer_value(mask);
    if (is_gate(step) && !json_object_get(text, "edges"))
        return nf_refuse(error, "only the branch memory runs '%s'", step->unit->block->type);
    return compile_edges(program, text, error);
}

static bool compile_link(struct program *program, json_t *text, struct nf_error *error)
{
    const char *name;
    int path, needs = 0;
    if (!nf_unpack(text, error, "{s:s, s:i, s?i}", "link", &name, "path", &path, "needs", &needs))
        return false;
    struct link *link = link_named(name, error);
    if (!link)
        return false;
    struct step *step = add_step(program, STEP_LINK);
    step->link = link;
    step->path = (uint32_t)path;
    step->needs = (uint16_t)needs;
    return compile_edges(program, text, error);
}

static bool compile_lane(struct program *program, struct lane *lane, json_t *text, struct nf_error *error)
{
    int copy = 0;
    json_t *steps, *step;
    if (!nf_unpack(text, error, "{s?b, s:o}", "copy", &copy, "steps", &steps))
        return false;
    lane->copy = copy;
    lane->first = program->step_count;
    size_t index;
    json_array_foreach (steps, index, step)
        if (!compile_block(program, step, error))
            return false;
    lane->end = program->step_count;
    add_step(program, STEP_LANE_END);
    return true;
}

static bool compile_fork(struct program *program, json_t *texts, struct nf_error *error)
{
    size_t count = json_array_size(texts);
    if (!count || count > MAX_LANES)
        return nf_refuse(error, "a fork has 1 to %d lanes", MAX_LANES);
    struct step *step = add_step(program, STEP_FORK);
    struct lane *lanes = step->lanes = zeroed(count, sizeof *lanes);
    step->lane_count = (unsigned)count;
    for (size_t i = 0; i < count; i++)
        if (!compile_lane(program, &lanes[i], json_array_get(texts, i), error))
            return false;
    return true;
}

bool program_compile(struct program *program, struct revision *revision, json_t *text, struct nf_error *error)
{
    json_int_t path, position = 0, low = 0, high = HASHES;
    int reverse = 0, carries = 0, marks = 0, elephant = 0;
    json_t *steps, *step;
    if (!nf_unpack(text, error, "{s:I, s?I, s?b, s?[I, I], s?b, s?i, s?i, s:o}", "path", &path, "position", &position,
                   "reverse", &reverse, "hashes", &low, &high, "carries_branches", &carries, "marks", &marks,
                   "elephant", &elephant, "steps", &steps))
        return false;
    /* The last position has no next one for the packet to leave at. */
    if (path < 1 || path >= PATH_IDS || (uint64_t)position >= UINT8_MAX)
        return nf_refuse(error, "there is no position %lld on a path %lld", position, path);
    if (low < 0 || low > high || high > HASHES)
        return nf_refuse(error, "flow hashes lie from 0 to %d", HASHES);
    *program = (struct program){.revision = revision,
                                .path = (uint32_t)path,
                                .position = (uint8_t)position,
                                .reverse = reverse,
                                .carries_branches = carries || marks,
                                .marks = (uint16_t)marks,
                                .elephant = (uint16_t)elephant,
                                .kept = marks && !carries ? (uint16_t)~marks : 0,
                                .hash_low = (uint32_t)low,
                                .hash_high = (uint32_t)high};
    size_t index;
    json_array_foreach (steps, index, step) {
        json_t *lanes = json_object_get(step, "lanes");
        bool compiled = lanes                            ? compile_fork(program, lanes, error)
                        : json_object_get(step, "yield") ? add_step(program, STEP_YIELD) != NULL
                        : json_object_get(step, "link")  ? compile_link(program, step, error)
                                                         : compile_block(program, step, error);
        if (!compiled)
            return false;
        if (program->step_count > MAX_STEPS)
            return nf_refuse(error, "a program has at most %d steps", MAX_STEPS);
    }
    add_step(program, STEP_EXIT);
    return true;
}

void program_release(struct program *program)
{
    for (unsigned i = 0; i < program->step_count; i++) {
        struct step *step = &program->steps[i];
        edges_release(step->edges);
        free(step->labels);
        free(step->lanes);
    }
    free(program->steps);
}
