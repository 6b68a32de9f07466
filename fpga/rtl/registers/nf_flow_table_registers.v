// Generated from fpga/registers/flow_table.yaml by `make reference`.
`default_nettype none

module nf_flow_table_registers (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output reg  [15:0] mark,
    output reg  [15:0] since_mark,
    output reg  since_enabled,
    output wire [7:0] share_slot,
    output wire [23:0] share_entries,
    output reg  share_start,
    input  wire share_done,
    output wire [1:0] walk_errand,
    output wire [7:0] walk_slot,
    output wire [21:0] walk_first,
    output reg  walk_start,
    input  wire walk_done,
    input  wire [21:0] outcome_next,
    input  wire outcome_found,
    input  wire outcome_full,
    input  wire [11:0] tally,
    output reg  [159:0] seed,
    output wire [103:0] order_key,
    output wire [7:0] order_slot,
    output wire [63:0] order_value,
    output wire [31:0] order_version,
    output wire [16:0] order_note,
    output wire order_barred,
    output wire [2:0] order_action,
    output wire [33:0] order_lifetime,
    output reg  order_start,
    input  wire order_done,
    input  wire [103:0] met_key,
    input  wire [7:0] met_slot,
    input  wire [63:0] met_value,
    input  wire [31:0] met_version,
    input  wire [16:0] met_note,
    input  wire met_barred,
    input  wire [47:0] met_expires
);
    reg [15:0] address;
    reg [31:0] data;
    reg [287:0] buffer = 0;
    reg [3:0] word;
    reg asked, writing, reading, is_read, readable, waiting, answering;
    reg at_identity;
    reg at_mark, mark_commit;
    reg at_since, since_commit;
    reg at_share;
    reg at_walk;
    reg at_outcome;
    reg at_tally;
    reg at_seed, seed_commit;
    reg at_order;
    reg at_met;

    wire unused = &{address, waiting, is_read};
    assign {share_entries, share_slot} = buffer[31:0];
    assign {walk_first, walk_slot, walk_errand} = buffer[31:0];
    assign {order_lifetime, order_action, order_barred, order_note, order_version, order_value, order_slot, order_key} = buffer[262:0];

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_mark <= reg_addr[15:0] == 16'd1;
            at_since <= reg_addr[15:0] == 16'd2;
            at_share <= reg_addr[15:0] == 16'd3;
            at_walk <= reg_addr[15:0] == 16'd4;
            at_outcome <= reg_addr[15:0] == 16'd5;
            at_tally <= reg_addr[15:0] == 16'd6;
            at_seed <= reg_addr[15:3] == 13'd1;
            at_order <= reg_addr[15:4] == 12'd1;
            at_met <= reg_addr[15:4] == 12'd2;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[3:0] & (({4{at_seed}} & 4'd7) | ({4{at_order}} & 4'd15) | ({4{at_met}} & 4'd15));
        readable <= at_identity || at_mark || at_since || at_outcome || at_tally || at_seed || at_met;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable && word < 9 ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;
        if (writing && word == 4) buffer[159:128] <= data;
        if (writing && word == 5) buffer[191:160] <= data;
        if (writing && word == 6) buffer[223:192] <= data;
        if (writing && word == 7) buffer[255:224] <= data;
        if (writing && word == 8) buffer[287:256] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'h31c842df;

        if (reading && at_mark) buffer[31:0] <= {16'd0, mark};
        mark_commit <= writing && at_mark;
        if (mark_commit) mark <= buffer[15:0];

        if (reading && at_since) buffer[31:0] <= {15'd0, {since_enabled, since_mark}};
        since_commit <= writing && at_since;
        if (since_commit) {since_enabled, since_mark} <= buffer[16:0];

        share_start <= 1'b0;
        if (writing && at_share) {share_start, waiting, answering} <= 3'b110;
        if (waiting && at_share && share_done) {waiting, answering} <= 2'b01;

        walk_start <= 1'b0;
        if (writing && at_walk) {walk_start, waiting, answering} <= 3'b110;
        if (waiting && at_walk && walk_done) {waiting, answering} <= 2'b01;

        if (reading && at_outcome) buffer[31:0] <= {8'd0, {outcome_full, outcome_found, outcome_next}};

        if (reading && at_tally) buffer[31:0] <= {20'd0, tally};

        if (reading && at_seed && word == 0) buffer[159:0] <= seed;
        seed_commit <= writing && at_seed && word == 4;
        if (seed_commit) seed <= buffer[159:0];

        order_start <= 1'b0;
        if (writing && at_order && word == 8) {order_start, waiting, answering} <= 3'b110;
        if (waiting && at_order && order_done) {waiting, answering} <= 2'b01;

        if (reading && at_met && word == 0) buffer[287:0] <= {14'd0, {met_expires, met_barred, met_note, met_version, met_value, met_slot, met_key}};

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            mark_commit <= 1'b0;
            since_commit <= 1'b0;
            seed_commit <= 1'b0;
            share_start <= 1'b0;
            walk_start <= 1'b0;
            order_start <= 1'b0;
            reg_rdata <= 32'd0;
            mark <= 16'd0;
            {since_enabled, since_mark} <= 17'd0;
            seed <= 160'd0;
        end
    end
endmodule

`default_nettype wire
