$(B)/obj/bot/web/frame.o: bot/web/style.css bot/web/live.js
