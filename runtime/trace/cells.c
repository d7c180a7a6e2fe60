#include "runtime/trace/cells.h"

#include "runtime/base/text.h"

static bool cells_have_room(Cells *cells, size_t words) {
    if (cells->room - cells->used >= words)
        return true;
    cells->cut = true;
    return false;
}

void cells_add_bits(Cells *cells, uint32_t type, TimelineLabel key, uint64_t bits) {
    if (!cells_have_room(cells, CELL_WORDS))
        return;
    cells_store_bits(cells->words + cells->used, type, key, bits);
    cells->used += CELL_WORDS;
}

void cells_add_text(Cells *cells, uint32_t type, TimelineLabel key, TimelineValue text) {
    if (!cells_have_room(cells, CELL_WORDS))
        return;
    size_t limit = LESSER((cells->room - cells->used - 1) * sizeof(Word), TIMELINE_MAX_STRING);
    size_t length = value_length(text);
    bool cut = (text.flags & TIMELINE_VALUE_CUT) || length > limit;
    if (length > limit)
        length = text_cut_length(text.as.text, limit);
    cells->used = cells_store_text(cells->words, cells->used, cell_make(type, cut, length, key),
                                   text.as.text, length);
}

void cells_add_value(Cells *cells, TimelineLabel key, TimelineValue value) {
    if (!value_is_text(value))
        cells_add_bits(cells, cell_type_of(value.type), key, value.as.bits);
    else if (value.type > TIMELINE_TYPE_JSON || !value.as.text)
        cells_add_bits(cells, cell_type_of(TIMELINE_TYPE_NULL), key, 0);
    else
        cells_add_text(cells, cell_type_of(value.type), key, value);
}

void cells_add_arg(Cells *cells, const TimelineArg *arg) {
    if (arg->label == 0) {
        TimelineValue key = timeline_string(arg->key);
        size_t length = value_length(key);
        if (!cells_have_room(cells, cell_words(LESSER(length, TIMELINE_MAX_STRING)) + CELL_WORDS))
            return;
        key.length = (uint32_t)length;
        cells_add_text(cells, CELL_KEY, 0, key);
    }
    cells_add_value(cells, arg->label, arg->value);
}

void cells_add_all(Cells *cells, TimelineValue name, const TimelineArg *args, size_t count) {
    if (value_is_text(name))
        cells_add_text(cells, CELL_NAME, 0, name);
    for (size_t i = 0; i < count; i++)
        cells_add_arg(cells, &args[i]);
}

void cells_erase_flows(Word *cells, size_t words) {
    for (size_t at = 0; at < words; at += cell_size(cells[at])) {
        uint32_t type = cell_type(cells[at]);
        if (type == cell_type_of(TIMELINE_TYPE_FLOW_IN) ||
            type == cell_type_of(TIMELINE_TYPE_FLOW_OUT))
            cells[at] = CELL_PADDING;
    }
}

static size_t cells_needed_for(TimelineValue value) {
    bool has_text = value.type == TIMELINE_TYPE_STRING || value.type == TIMELINE_TYPE_JSON;
    size_t length = has_text ? value_length(value) : 0;
    return cell_words(LESSER(length, TIMELINE_MAX_STRING));
}

size_t cells_needed(TimelineValue name, const TimelineArg *args, size_t count) {
    size_t words = value_is_text(name) ? cells_needed_for(name) : 0;
    for (size_t i = 0; i < count && words < SLOT_MAX_CELL_WORDS; i++) {
        words += cells_needed_for(args[i].value);
        if (args[i].label == 0)
            words += cells_needed_for(timeline_string(args[i].key));
    }
    return words;
}
