$(B)/obj/bot/web/layout.o: bot/web/style.css bot/web/page.js
