"""How a program that embeds Lua is linked."""

LUA = "lua5.4"

# The module is built for each of these that pkg-config finds. Systems name them differently.
LUA_PACKAGES = (*(f"lua{name}" for minor in "12345" for name in (f"5.{minor}", f"-5.{minor}")),
                "lua", "luajit")

# Lua has no hook for these, so the linker sends their calls through probes. That takes the static
# Lua, whose names the program then exports for the C modules that scripts load.
LUA_PROBES = ("luaC_step", "luaC_fullgc", "luaC_changemode", "lua_load", "lua_pcallk", "lua_resume",
              "lua_resetthread", "lua_closethread", "lua_close")
LUA_LINK_FLAGS = ["-Wl," + ",".join(f"--wrap={name}" for name in LUA_PROBES), "-Wl,-E",
                  "-l:liblua5.4.a", "-lm", "-ldl"]
