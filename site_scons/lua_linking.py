"""How a program that embeds Lua is linked."""

LUA = "lua5.4"

# Lua has no hook for these, so the linker sends their calls through probes. That takes the static
# Lua, whose names the program then exports for the C modules that scripts load.
LUA_PROBES = ("luaC_step", "luaC_fullgc", "luaC_changemode", "lua_load", "lua_pcallk", "lua_resume",
              "lua_resetthread", "lua_closethread", "lua_close")
LUA_LINK_FLAGS = ["-Wl," + ",".join(f"--wrap={name}" for name in LUA_PROBES), "-Wl,-E",
                  "-l:liblua5.4.a", "-lm", "-ldl"]
