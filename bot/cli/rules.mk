$(B)/obj/bot/cli/demo_project.o: $(shell find configs/demo -type f)
