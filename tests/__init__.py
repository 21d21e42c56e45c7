from orgtrl.system.threads import share_the_cpu

share_the_cpu()  # before torch is imported, since pytest's workers run side by side
