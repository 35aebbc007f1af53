// The suite's servers would listen on every interface. Giving `listen` a host would delay the port that they read.
const { prototype } = require("net").Server;
const bind = prototype._listen2;
prototype._listen2 = function (address, port, family, ...rest) {
  return address ? bind.call(this, address, port, family, ...rest) : bind.call(this, "127.0.0.1", port, 4, ...rest);
};
