"""Pure decisions. Nothing here touches a network, a clock, the environment or a random source."""
