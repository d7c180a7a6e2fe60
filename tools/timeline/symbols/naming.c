#include "runtime/trace/stacks.h"
#include "tools/timeline/symbols.h"
#include "tools/timeline/symbols/module_files.h"
#include "tools/timeline/tool.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>

/* The C++ runtime's, which has no header for C. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

enum {
    MAX_SCOPE_DEPTH = 200,
    MAX_MISSING_NOTES = 5
};

/* The addresses of a function in a symbol table, or of a unit of debug information. */
typedef struct CodeRange {
    uint64_t start, end;
    const char *name;
    Dwarf_Die unit;
} CodeRange;

typedef ARRAY_OF(CodeRange) CodeRanges;

typedef struct Naming {
    TimelineTrace *trace;
    Numbering place_numbers;
    ARRAY_OF(NativeSymbol) places; /* only their modules and addresses */
    TextNumbering texts;
    ARRAY_OF(const char *) kept_texts; /* by their numbers: the trace's copies, demangled */
    size_t missing_modules;

    /* These are of the module in hand. */
    CodeRanges functions, units;
    ARRAY_OF(Dwarf_Die) scopes; /* the functions around an address, outermost first */
} Naming;

static const char *keep_text(Naming *naming, const char *text) {
    uint32_t number = need_number(text_numbering_add(&naming->texts, text, strlen(text)));
    if (number == naming->kept_texts.count) {
        char *plain = strncmp(text, "_Z", 2) == 0 ? __cxa_demangle(text, NULL, NULL, NULL) : NULL;
        size_t room = LESSER(strlen(plain ? plain : text) + 4, TIMELINE_MAX_STRING);
        char *copy = trace_allocate(naming->trace, room);
        need(copy != NULL);
        text_copy_marked(copy, room, plain ? plain : text);
        free(plain);
        PUSH(naming->kept_texts, copy);
    }
    return naming->kept_texts.items[number];
}

/* ---- Ranges ---- */

/* Of several names for one function, the one that programs call has the fewest underscores, and
 * goes last. */
static int compare_ranges(const void *left, const void *right) {
    const CodeRange *a = left, *b = right;
    ORDER_BY(a->start, b->start);
    ORDER_BY(strspn(b->name, "_"), strspn(a->name, "_"));
    return strcmp(b->name, a->name);
}

static int compare_start_to_address(const void *range, const void *address) {
    return ((const CodeRange *)range)->start <= *(const uint64_t *)address ? -1 : 1;
}

/* The nearest symbol is no answer unless it holds the address: a stripped function may follow. */
static CodeRange *range_at(const CodeRanges *ranges, uint64_t address) {
    size_t after = LOWER_BOUND(*ranges, &address, compare_start_to_address);
    return after != 0 && address < ranges->items[after - 1].end ? &ranges->items[after - 1] : NULL;
}

static void list_functions(Elf *elf, CodeRanges *functions) {
    GElf_Ehdr file;
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!elf || !gelf_getehdr(elf, &file))
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            /* On ARM the low bit says that the code is Thumb. */
            uint64_t start = symbol.st_value - (file.e_machine == EM_ARM ? symbol.st_value % 2 : 0);
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
                symbol.st_size != 0 && name && *name)
                PUSH(*functions, (CodeRange){start, start + symbol.st_size, .name = name});
        }
    }
}

/* libdw's own look-up needs a section that clang leaves out. Code that the linker dropped is at 0.
 */
static void list_units(Dwarf *dwarf, CodeRanges *units) {
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
            if (start != 0 && start < end)
                PUSH(*units, (CodeRange){start, end, "", unit});
        }
    }
}

/* ---- Debug information ---- */

/* NOLINTNEXTLINE(misc-no-recursion): its depth is limited */
static bool find_scopes(Naming *naming, Dwarf_Die *outer, uint64_t address, unsigned depth) {
    Dwarf_Die scope;
    for (int status = depth < MAX_SCOPE_DEPTH ? dwarf_child(outer, &scope) : 1; status == 0;
         status = dwarf_siblingof(&scope, &scope)) {
        int tag = dwarf_tag(&scope);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        Dwarf_Addr start;
        bool holds = (is_function || tag == DW_TAG_lexical_block) &&
                     dwarf_haspc(&scope, address) == 1 &&
                     (dwarf_lowpc(&scope, &start) != 0 || start != 0);
        if (holds && is_function)
            PUSH(naming->scopes, scope);
        if ((holds || tag == DW_TAG_namespace) &&
            (find_scopes(naming, &scope, address, depth + 1) || holds))
            return true;
    }
    return false;
}

static const char *text_attribute(Dwarf_Die *scope, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(scope, name, &attribute));
}

static uint32_t line_attribute(Dwarf_Die *scope, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr_integrate(scope, name, &attribute), &line);
    return (uint32_t)line;
}

/* In DWARF 5, file 0 is the unit's own, and older libdw takes it for none. */
static const char *file_of_scope(Dwarf_Die *scope) {
    const char *file = dwarf_decl_file(scope);
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    if (!file &&
        dwarf_formudata(dwarf_attr_integrate(scope, DW_AT_decl_file, &attribute), &index) == 0 &&
        index == 0 && dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return dwarf_diename(&unit);
    return file;
}

/* A linkage name has a C++ function's scope and types. In C it is only some alias. */
static const char *name_of_scope(Dwarf_Die *scope, const CodeRange *symbol) {
    const char *linked = text_attribute(scope, DW_AT_linkage_name);
    if (!linked && symbol && !strchr(symbol->name, '.'))
        linked = symbol->name;
    const char *name = text_attribute(scope, DW_AT_name);
    return linked && (!name || strncmp(linked, "_Z", 2) == 0) ? linked : name;
}

/* GCC names the parts and copies of a function by adding to its name, as in "sort.part.0". */
static const char *keep_name_of_whole(Naming *naming, const char *name) {
    static const char *const marks[] = {".part.", ".isra.", ".constprop.", ".lto_priv.", ".cold"};
    char *whole = heap_copy_string(name);
    need(whole != NULL);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        char *mark = strstr(whole, marks[i]);
        if (mark && mark != whole)
            *mark = '\0';
    }
    const char *kept = keep_text(naming, whole);
    heap_free(whole);
    return kept;
}

static void name_place(Naming *naming, NativeSymbol symbol, const char *module_path) {
    const CodeRange *function = range_at(&naming->functions, symbol.address);
    CodeRange *unit = range_at(&naming->units, symbol.address);
    int line = 0;
    naming->scopes.count = 0;
    if (unit && find_scopes(naming, &unit->unit, symbol.address, 0))
        dwarf_lineno(dwarf_getsrc_die(&unit->unit, symbol.address), &line);
    symbol.line = (uint32_t)line;
    for (size_t i = naming->scopes.count; i-- != 0;) {
        Dwarf_Die *scope = &naming->scopes.items[i];
        const char *name = name_of_scope(scope, i == 0 ? function : NULL);
        const char *file = file_of_scope(scope);
        symbol.first_line = file ? line_attribute(scope, DW_AT_decl_line) : 0;
        if (name) {
            symbol.function = keep_text(naming, name);
            symbol.line = file ? symbol.line : 0;
            symbol.file = file ? keep_text(naming, file) : module_path;
            PUSH(naming->trace->symbols, symbol);
            symbol.level++;
        }
        symbol.line = line_attribute(scope, DW_AT_call_line);
    }
    if (symbol.level == 0 && function)
        PUSH(naming->trace->symbols,
             (NativeSymbol){symbol.address, symbol.module, 0,
                            keep_name_of_whole(naming, function->name), module_path, 0, 0});
}

/* ---- Modules ---- */

static void name_module(Naming *naming, const NativeSymbol *places, size_t count) {
    TimelineSource module = timeline_trace_source(naming->trace, places->module);
    ModuleFiles files = module_files_open(module.name, module.function);
    /* What has no folder, like the kernel's vDSO, never was a file. */
    if (!files.binary && !files.debug && strchr(module.name, '/') &&
        naming->missing_modules++ < MAX_MISSING_NOTES)
        note(
            *module.function
                ? "%s is missing or has changed, so its frames are offsets; put the build that ran "
                  "in a folder of TIMELINE_DEBUG_PATH"
                : "%s has no build id, so its frames are offsets; link it with --build-id",
            module.name);
    naming->functions.count = naming->units.count = 0;
    list_functions(files.binary, &naming->functions);
    list_functions(files.debug, &naming->functions);
    if (files.dwarf)
        list_units(files.dwarf, &naming->units);
    SORT(naming->functions, compare_ranges);
    SORT(naming->units, compare_ranges);
    for (size_t i = 0; i < count; i++)
        name_place(naming, places[i], module.name);
    module_files_close(&files);
}

static bool list_places(const Sample *sample, void *context) {
    Naming *naming = context;
    for (size_t i = 0; i < sample->native.count; i++) {
        const StackFrame *frame = &sample->native.frames[i];
        if (need_number(numbering_add(&naming->place_numbers, frame->place, frame_label(frame))) ==
            naming->places.count)
            PUSH(naming->places,
                 (NativeSymbol){.address = frame->place, .module = frame_label(frame)});
    }
    return true;
}

void name_native_frames(TimelineTrace *trace) {
    if (trace->symbols.count != 0)
        return;
    Naming naming = {.trace = trace};
    need(trace_each_sample(trace, list_places, &naming));
    SORT(naming.places, compare_symbol_places);
    const NativeSymbol *places = naming.places.items;
    for (size_t first = 0, end = 0; first < naming.places.count; first = end) {
        while (end < naming.places.count && places[end].module == places[first].module)
            end++;
        if (places[first].module != 0)
            name_module(&naming, places + first, end - first);
    }
    if (naming.missing_modules > MAX_MISSING_NOTES)
        note("so are those of %zu more modules", naming.missing_modules - MAX_MISSING_NOTES);
    heap_free(naming.place_numbers.keys);
    heap_free(naming.places.items);
    text_numbering_free(&naming.texts);
    heap_free((void *)naming.kept_texts.items);
    heap_free(naming.functions.items);
    heap_free(naming.units.items);
    heap_free(naming.scopes.items);
}
