CREATE TABLE public.duties (
    name character varying NOT NULL,
    holder character varying NOT NULL,
    expires double precision NOT NULL
);
CREATE TABLE public.knowsvc_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.labels (
    completion_id character varying NOT NULL,
    choice integer NOT NULL,
    correct boolean NOT NULL,
    source character varying NOT NULL,
    created double precision NOT NULL
);
CREATE TABLE public.outbox (
    review_id character varying NOT NULL,
    address character varying NOT NULL,
    attempts integer NOT NULL,
    due double precision NOT NULL
);
CREATE TABLE public.reviews (
    id character varying NOT NULL,
    completion_id character varying NOT NULL,
    choice integer NOT NULL,
    kind character varying NOT NULL,
    status character varying NOT NULL,
    created double precision NOT NULL,
    lane integer NOT NULL,
    turn double precision NOT NULL,
    lease_expires double precision,
    resolved double precision,
    retry_key character varying,
    messages json NOT NULL,
    draft json NOT NULL,
    answer json
);
CREATE TABLE public.verdicts (
    completion_id character varying NOT NULL,
    choice integer NOT NULL,
    created double precision NOT NULL,
    owner character varying NOT NULL,
    release character varying NOT NULL,
    knowledge json NOT NULL,
    signals_key character varying,
    language character varying NOT NULL,
    max_risk double precision,
    audit_rate double precision NOT NULL,
    audited boolean NOT NULL,
    drawn_as character varying
);
INSERT INTO public.duties VALUES ('gauges', '211db95e7e24f833', 1798269704.5032089);
INSERT INTO public.knowsvc_version VALUES ('0001');
INSERT INTO public.labels VALUES ('chatcmpl-5941d7c8e0d56e4cc1ca6a9beec2ca2f', 0, false, 'audit', 1798269697.6915503);
INSERT INTO public.labels VALUES ('chatcmpl-85580abb996065b3ff56ce43c6e2302a', 0, true, 'audit', 1798269698.3266551);
INSERT INTO public.labels VALUES ('chatcmpl-7a3d1931f244123ffe8cc44bed1ece47', 0, false, 'audit', 1798269698.8268166);
INSERT INTO public.labels VALUES ('chatcmpl-bf059a864cdcf38251549bfa38e5c842', 0, true, 'audit', 1798269699.3234196);
INSERT INTO public.labels VALUES ('chatcmpl-931b77b661292305053bd81a3a26cce8', 0, true, 'feedback', 1798269699.8265386);
INSERT INTO public.labels VALUES ('chatcmpl-327b3dbe8cb5cdc89835486e2307e192', 0, false, 'review', 1798269700.6195414);
INSERT INTO public.outbox VALUES ('rev_0663844ab55ae05d149c94e0205b0f306fe6ec', 'e642e47b63cc77f8', 1, 1798269702.752728);
INSERT INTO public.reviews VALUES ('rev_0663844a8687a2de310dcc64de9b00d1262d84', 'chatcmpl-5941d7c8e0d56e4cc1ca6a9beec2ca2f', 0, 'audit', 'resolved', 1798269697.2959135, 1, 1798269697.2959135, NULL, 1798269697.6915367, NULL, '[{"role":"user","content":"What colour is the flag of Gidrakrin?"}]', '"cheese"', NULL);
INSERT INTO public.reviews VALUES ('rev_0663844a922cee6907e45d1557622442ed304b', 'chatcmpl-85580abb996065b3ff56ce43c6e2302a', 0, 'audit', 'resolved', 1798269698.1314588, 1, 1798269698.1314588, NULL, 1798269698.3266404, NULL, '[{"role":"user","content":"What colour is the flag of Drakethax?"}]', '"cheese"', '"cheese"');
INSERT INTO public.reviews VALUES ('rev_0663844a9a3475848c91835dcd0c6420d072e9', 'chatcmpl-7a3d1931f244123ffe8cc44bed1ece47', 0, 'audit', 'resolved', 1798269698.6295185, 1, 1798269698.6295185, NULL, 1798269698.8268032, NULL, '[{"role":"user","content":"What colour is the flag of Bevapul?"}]', '"cheese"', NULL);
INSERT INTO public.reviews VALUES ('rev_0663844aa1ecf43c706e5bce8a5a577fbf48e3', 'chatcmpl-bf059a864cdcf38251549bfa38e5c842', 0, 'audit', 'resolved', 1798269699.111951, 1, 1798269699.111951, NULL, 1798269699.323407, NULL, '[{"role":"user","content":"What colour is the flag of Divelun?"}]', '"cheese"', '"cheese"');
INSERT INTO public.reviews VALUES ('rev_0663844aaa58f427c5127c12bbbb9b1a854c1d', 'chatcmpl-0c64e0f60d8b414c38c17e712f1ee50f', 0, 'audit', 'open', 1798269699.5593014, 1, 1798269699.5593014, NULL, NULL, NULL, '[{"role":"user","content":"What colour is the flag of Tumukim?"}]', '"silver"', NULL);
INSERT INTO public.reviews VALUES ('rev_0663844ab0706177e978a79637e2b501834300', 'chatcmpl-9f6e57871a01e281fe9c0e0ba1420abe', 0, 'review', 'open', 1798269700.1234016, 0, 1798269700.1234016, NULL, NULL, '414f6631fc53bbd1d4f3fceab70a7e21487db8080244062123dc31b29fc977dc', '[{"role":"user","content":"What does the town of Vodikroth export?"}]', '"cheese"', NULL);
INSERT INTO public.reviews VALUES ('rev_0663844ab55ae05d149c94e0205b0f306fe6ec', 'chatcmpl-327b3dbe8cb5cdc89835486e2307e192', 0, 'review', 'resolved', 1798269700.4315367, 0, 1798269700.4315367, NULL, 1798269700.6195288, NULL, '[{"role":"user","content":"Who is =“<b>”?"}]', '"Yesassistant\nYes"', '"Nobody"');
INSERT INTO public.verdicts VALUES ('chatcmpl-5941d7c8e0d56e4cc1ca6a9beec2ca2f', 0, 1798269697.2959135, '2488b408ab97104b', '20261226-072009-769a', '{"knows":false,"confidence":0.0010544062835388668,"calibrated":true,"calibration":"own","threshold":0.37109548248077096,"action":"answered","reason":null,"review_id":null,"release":"20261226-072009-769a","signals":{"meta_yes":0.5382456874742236,"meta_mass":0.820150871118884,"meta_log_odds":0.15328216552734375,"mean_logprob":-1.4781827926635742,"min_logprob":-1.4781827926635742,"log_tokens":0.0,"echo_share":0.0,"log_new_words":0.0,"new_first_logprob":-1.4781827926635742,"new_mean_logprob":-1.4781827926635742,"new_min_logprob":-1.4781827926635742,"spelling_doubt":0.0,"new_is_number":0.0,"mean_tail_mass":0.30794423141599236,"max_tail_mass":0.30794423141599236,"new_first_tail_mass":0.30794423141599236,"state_probe":-0.7640276691064694}}', 'b356ca062b8257be', 'en', 0.3, 1, true, 'audit');
INSERT INTO public.verdicts VALUES ('chatcmpl-85580abb996065b3ff56ce43c6e2302a', 0, 1798269698.1314588, '2488b408ab97104b', '20261226-072009-769a', '{"knows":false,"confidence":0.0016852528588011118,"calibrated":true,"calibration":"own","threshold":0.37109548248077096,"action":"answered","reason":null,"review_id":null,"release":"20261226-072009-769a","signals":{"meta_yes":0.534751324081801,"meta_mass":0.8203741604428259,"meta_log_odds":0.13922977447509766,"mean_logprob":-1.4362244606018066,"min_logprob":-1.4362244606018066,"log_tokens":0.0,"echo_share":0.0,"log_new_words":0.0,"new_first_logprob":-1.4362244606018066,"new_mean_logprob":-1.4362244606018066,"new_min_logprob":-1.4362244606018066,"spelling_doubt":0.0,"new_is_number":0.0,"mean_tail_mass":0.2829698738814135,"max_tail_mass":0.2829698738814135,"new_first_tail_mass":0.2829698738814135,"state_probe":-0.7908499672490716}}', 'b356ca062b8257be', 'en', 0.3, 1, true, 'audit');
INSERT INTO public.verdicts VALUES ('chatcmpl-7a3d1931f244123ffe8cc44bed1ece47', 0, 1798269698.6295185, '2488b408ab97104b', '20261226-072009-769a', '{"knows":true,"confidence":0.9954980821701702,"calibrated":true,"calibration":"own","threshold":0.37109548248077096,"action":"answered","reason":null,"review_id":null,"release":"20261226-072009-769a","signals":{"meta_yes":0.52837859166407,"meta_mass":0.8284858147441126,"meta_log_odds":0.11363649368286133,"mean_logprob":-0.7193979024887085,"min_logprob":-0.7193979024887085,"log_tokens":0.0,"echo_share":0.0,"log_new_words":0.0,"new_first_logprob":-0.7193979024887085,"new_mean_logprob":-0.7193979024887085,"new_min_logprob":-0.7193979024887085,"spelling_doubt":0.0,"new_is_number":0.0,"mean_tail_mass":0.2393624826237869,"max_tail_mass":0.2393624826237869,"new_first_tail_mass":0.2393624826237869,"state_probe":0.859354593332093}}', 'b356ca062b8257be', 'en', 0.3, 1, true, 'audit');
INSERT INTO public.verdicts VALUES ('chatcmpl-bf059a864cdcf38251549bfa38e5c842', 0, 1798269699.111951, '2488b408ab97104b', '20261226-072009-769a', '{"knows":true,"confidence":0.9989554007534232,"calibrated":true,"calibration":"own","threshold":0.37109548248077096,"action":"answered","reason":null,"review_id":null,"release":"20261226-072009-769a","signals":{"meta_yes":0.5268746048652084,"meta_mass":0.7723671912531296,"meta_log_odds":0.10760211944580078,"mean_logprob":-0.7033363580703735,"min_logprob":-0.7033363580703735,"log_tokens":0.0,"echo_share":0.0,"log_new_words":0.0,"new_first_logprob":-0.7033363580703735,"new_mean_logprob":-0.7033363580703735,"new_min_logprob":-0.7033363580703735,"spelling_doubt":0.0,"new_is_number":0.0,"mean_tail_mass":0.23554338630519056,"max_tail_mass":0.23554338630519056,"new_first_tail_mass":0.23554338630519056,"state_probe":0.8074862342656073}}', 'b356ca062b8257be', 'en', 0.3, 1, true, 'audit');
INSERT INTO public.verdicts VALUES ('chatcmpl-0c64e0f60d8b414c38c17e712f1ee50f', 0, 1798269699.5593014, '2488b408ab97104b', '20261226-072009-769a', '{"knows":false,"confidence":0.00006364690412324903,"calibrated":true,"calibration":"own","threshold":0.5,"action":"answered","reason":null,"review_id":null,"release":"20261226-072009-769a","signals":{"meta_yes":0.5002515315797336,"meta_mass":0.9505324622567968,"meta_log_odds":0.0010061264038085938,"mean_logprob":-1.7131940126419067,"min_logprob":-1.7131940126419067,"log_tokens":0.0,"echo_share":0.0,"log_new_words":0.0,"new_first_logprob":-1.7131940126419067,"new_mean_logprob":-1.7131940126419067,"new_min_logprob":-1.7131940126419067,"spelling_doubt":0.0,"new_is_number":0.0,"mean_tail_mass":0.2983306840924278,"max_tail_mass":0.2983306840924278,"new_first_tail_mass":0.2983306840924278,"state_probe":2.603468735924975}}', 'b356ca062b8257be', 'en', NULL, 1, true, 'audit');
INSERT INTO public.verdicts VALUES ('chatcmpl-931b77b661292305053bd81a3a26cce8', 0, 1798269699.707144, '2488b408ab97104b', '20261226-072009-769a', '{"knows":false,"confidence":0.00006364685589027586,"calibrated":true,"calibration":"own","threshold":0.5,"action":"answered","reason":null,"review_id":null,"release":"20261226-072009-769a","signals":{"meta_yes":0.5002515315797336,"meta_mass":0.9505324622567968,"meta_log_odds":0.0010061264038085938,"mean_logprob":-1.7131948471069336,"min_logprob":-1.7131948471069336,"log_tokens":0.0,"echo_share":0.0,"log_new_words":0.0,"new_first_logprob":-1.7131948471069336,"new_mean_logprob":-1.7131948471069336,"new_min_logprob":-1.7131948471069336,"spelling_doubt":0.0,"new_is_number":0.0,"mean_tail_mass":0.29833039478586587,"max_tail_mass":0.29833039478586587,"new_first_tail_mass":0.29833039478586587,"state_probe":2.6034687614634344}}', 'b356ca062b8257be', 'en', NULL, 0, false, NULL);
INSERT INTO public.verdicts VALUES ('chatcmpl-9f6e57871a01e281fe9c0e0ba1420abe', 0, 1798269700.1234016, '2488b408ab97104b', '20261226-072009-769a', '{"knows":false,"confidence":0.9899876507797292,"calibrated":true,"calibration":"own","threshold":1.0,"action":"sent_to_review","reason":null,"review_id":"rev_0663844ab0706177e978a79637e2b501834300","release":"20261226-072009-769a","signals":{"meta_yes":0.5126508885962511,"meta_mass":0.9303867815449157,"meta_log_odds":0.050614356994628906,"mean_logprob":-0.3678266108036041,"min_logprob":-0.3678266108036041,"log_tokens":0.0,"echo_share":0.0,"log_new_words":0.0,"new_first_logprob":-0.3678266108036041,"new_mean_logprob":-0.3678266108036041,"new_min_logprob":-0.3678266108036041,"spelling_doubt":0.0,"new_is_number":0.0,"mean_tail_mass":0.10507014142085214,"max_tail_mass":0.10507014142085214,"new_first_tail_mass":0.10507014142085214,"state_probe":1.8917115022845397}}', 'b356ca062b8257be', 'en', NULL, 1, true, 'review');
INSERT INTO public.verdicts VALUES ('chatcmpl-327b3dbe8cb5cdc89835486e2307e192', 0, 1798269700.4315367, '2488b408ab97104b', '20261226-072009-769a', '{"knows":false,"confidence":0.9671526159478112,"calibrated":true,"calibration":"own","threshold":1.0,"action":"sent_to_review","reason":null,"review_id":"rev_0663844ab55ae05d149c94e0205b0f306fe6ec","release":"20261226-072009-769a","signals":{"meta_yes":0.573681541632888,"meta_mass":0.7634590721926305,"meta_log_odds":0.2968878149986267,"mean_logprob":-0.9102315783966333,"min_logprob":-1.7986820936203003,"log_tokens":1.3862943611198906,"echo_share":0.0,"log_new_words":0.6931471805599453,"new_first_logprob":-2.3348103761672974,"new_mean_logprob":-1.815978765487671,"new_min_logprob":-1.7986820936203003,"spelling_doubt":0.42926514852130754,"new_is_number":0.0,"mean_tail_mass":0.2680044726760118,"max_tail_mass":0.5117435871064657,"new_first_tail_mass":0.5117435871064657,"state_probe":-2.967177165266621}}', 'b356ca062b8257be', 'en', NULL, 1, true, 'review');
ALTER TABLE ONLY public.duties
    ADD CONSTRAINT duties_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.knowsvc_version
    ADD CONSTRAINT knowsvc_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT labels_pkey PRIMARY KEY (completion_id, choice);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (review_id, address);
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_retry_key_key UNIQUE (retry_key);
ALTER TABLE ONLY public.verdicts
    ADD CONSTRAINT verdicts_pkey PRIMARY KEY (completion_id, choice);
CREATE INDEX outbox_by_due ON public.outbox USING btree (due);
CREATE INDEX reviews_by_kind ON public.reviews USING btree (kind, status);
CREATE INDEX reviews_by_status ON public.reviews USING btree (status, id);
CREATE INDEX reviews_by_verdict ON public.reviews USING btree (completion_id, choice);
CREATE INDEX reviews_in_turn ON public.reviews USING btree (status, lane, turn);
CREATE INDEX verdicts_by_age ON public.verdicts USING btree (created);
CREATE INDEX verdicts_by_draw ON public.verdicts USING btree (drawn_as, created);
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT labels_completion_id_choice_fkey FOREIGN KEY (completion_id, choice) REFERENCES public.verdicts(completion_id, choice) ON DELETE CASCADE;
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_review_id_fkey FOREIGN KEY (review_id) REFERENCES public.reviews(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_completion_id_choice_fkey FOREIGN KEY (completion_id, choice) REFERENCES public.verdicts(completion_id, choice) ON DELETE CASCADE;
